#pragma once

#include <optional>

#include "db/records.h"
#include "tuner/likeness.h"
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

// The request's key, and then those that differ from it only in --deterministic or --direct.
std::vector<db::WorkloadKey> kindred_keys(const Request& request);
// Whether a record of one of those keys has what the request's flags ask for.
bool will_do(const Request& request, const pb::Record& record);

// The runner's device that matches the target; with no such runner, the one among the tasks'.
std::optional<pb::Device> device_meant(const Services& services, const Request& request,
                                       const std::vector<db::TunedTask>& tasks);
// The record of the request's own workload, on the device that it means.
std::optional<db::StoredRecord> find_best(const Services& services, const Request& request);
// Why there is none, and what there is instead.
std::string explain_miss(const Services& services, const Request& request);

}  // namespace tunerd
