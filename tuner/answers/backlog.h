#pragma once

// The tuning that is due: for workloads that have no record, and for those whose record is stale.

#include <records.pb.h>

#include <vector>

#include "proto/messages.h"
#include "tuner/services.h"

namespace tunerd {

// Stores a job that no daemon has yet, for the misses that no running job covers. Throws LimitError if
// `most_jobs` are running or queued.
pb::QueueReply queue_misses(const Services& services, pb::JobSpec spec, int64_t most_jobs);

// One for each device, cache mode and thread count. They have only a query and parts.
std::vector<pb::JobSpec> stale_workloads(const Services& services);

}  // namespace tunerd
