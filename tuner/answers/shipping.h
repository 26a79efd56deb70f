#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "proto/messages.h"
#include "tuner/services.h"

namespace tunerd {

// Some of a model's parts have no record. The message counts them.
class Uncovered : public NotFoundError {
 public:
  Uncovered(const std::string& summary, std::vector<std::string> explanations)
      : NotFoundError(summary), misses(std::move(explanations)) {}

  std::vector<std::string> misses;  // Too long for a call's status.
};

// The served record, or with `nearest` a borrowed one. Throws NotFoundError.
pb::Record record_to_serve(const Services& services, const pb::Query& query, const Patience& patience);

// The query, for the device of the first part that has a record.
pb::Query aimed_at_one_device(const Services& services, const std::vector<pb::Part>& parts, pb::Query query);

// The record and the kernel for each part, or with no parts for the query's workload. All are for one device.
// Throws NotFoundError, which for parts is Uncovered.
std::vector<pb::ShippedKernel> kernels_to_ship(const Services& services, const pb::ExportRequest& wanted,
                                               const Patience& patience);

}  // namespace tunerd
