#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/connection.h"
#include "proto/messages.h"

namespace tunerd::db {

int64_t add_job(Connection& connection, const pb::JobSpec& spec, const std::string& command);
// Marks it as running again, for the request that took it up. Returns false if it has ended for good.
bool reopen_job(Connection& connection, int64_t job, const std::string& request_id);
// Once a runner has matched its target.
void set_job_task(Connection& connection, int64_t job, int64_t task);
void set_part_task(Connection& connection, int64_t job, int64_t part, int64_t task);
void set_job_embedded(Connection& connection, int64_t job, bool embedded);
// Remembers that the running job is to end as cancelled or as interrupted. The first overrules the second.
void set_job_ending(Connection& connection, int64_t job, const std::string& state);
void set_job_seconds(Connection& connection, int64_t job, double seconds);
// Stores the state, the reason, the cause, the seconds, and how the search went.
void end_job(Connection& connection, const pb::Job& job);

struct StoredJob {
  pb::Job job;  // With its whole spec, its counts and its cause; without the best record.
  std::string command;
  std::string ending;
  int64_t task = 0;  // Zero until a runner has matched its target.
  pb::Device device;
  std::vector<int64_t> part_tasks;  // Of a model: for each part, as `task`.
};
// An outline has nothing that takes a pass over the trials: no counts, and no cause.
enum class Detail { whole, outline };
// Throws NotFoundError.
StoredJob load_job(Connection& connection, int64_t job, Detail detail = Detail::whole);

// What the job asked for under that task, with its pattern. Throws NotFoundError.
pb::Query query_of_task(Connection& connection, int64_t job, int64_t task);

std::vector<int64_t> all_jobs(Connection& connection);
std::vector<int64_t> running_jobs(Connection& connection, bool embedded_too = true);
// The running and the interrupted ones, newest first.
std::vector<int64_t> unfinished_jobs(Connection& connection, const std::string& command);
std::optional<int64_t> job_of_request(Connection& connection, const std::string& request_id);

}  // namespace tunerd::db
