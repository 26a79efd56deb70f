#pragma once

// How far what there is lies from what was asked for.

#include <optional>
#include <string>
#include <vector>

#include "tuner/request.h"

namespace tunerd {

// Zero for equal shapes; grows with the ratio of each pair of sizes.
double shape_distance(const std::string& first, const std::string& second);

// Each field of the record's key that is not as the request wants it, as "dtype (f16, not f32)".
std::vector<std::string> differences(const Request& request, const pb::Record& record);
// A sentence that names the closest of the records, and its differences. Nothing if there is none.
std::optional<std::string> describe_closest(const Request& request, const std::vector<pb::Record>& records);

// The flags that name a record's workload, and then its device.
std::string record_flags(const pb::Record& record);
// Makes the query mean this device alone.
void aim_at(pb::Query& query, const pb::Device& device);
// For a target that names an architecture. With no --device, that name stands for every model of it.
std::optional<pb::Device> device_named_by(const Request& request);
inline bool is_any_model(const pb::Device& device) {
  return device.model() == device.architecture();
}

}  // namespace tunerd
