#pragma once

// What each vendor's library said to a job, of each of its tasks.

#include <vector>

#include "db/connection.h"
#include "proto/messages.h"

namespace tunerd::db {

// In place of what they said before the job was interrupted.
void set_job_libraries(Connection& connection, int64_t job, int64_t task,
                       const std::vector<pb::Library>& libraries);
// For a config that a runner has refused after all.
void leave_out(Connection& connection, int64_t job, int64_t task, const pb::Trial& refused);
// Without their configs.
std::vector<pb::Library> job_libraries(Connection& connection, int64_t job, int64_t task);

}  // namespace tunerd::db
