#pragma once

#include <optional>

#include "db/records.h"
#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

db::WorkloadKey key_of(const Request& request);
int template_version_on(const Request& request, const pb::Device& device);

// The record that is served for a task, marked if it is stale.
std::optional<db::StoredRecord> served_record(const Services& services, const Request& request, int64_t task);
// The same, for the request's workload on that device.
std::optional<db::StoredRecord> record_on(const Services& services, const Request& request,
                                          const pb::Device& device);

// Throws db::Error if it is damaged.
Kernel kernel_of(const Services& services, const db::StoredRecord& stored);

// The device is the runner's that matches the target; with no such runner, the one that has records.
// Throws NotFoundError, saying what there is instead.
db::StoredRecord find_best(const Services& services, const Request& request, bool nearest);

// Zero for equal shapes; grows with the ratio of each pair of sizes.
double shape_distance(const std::string& first, const std::string& second);

}  // namespace tunerd
