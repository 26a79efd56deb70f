#include "tuner/answers/backlog.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "db/jobs.h"
#include "proto/convert.h"
#include "tuner/answers/shipping.h"
#include "tuner/best.h"
#include "tuner/jobs/job_spec.h"
#include "tuner/staleness.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

// Equal for requests that one job would give a record, whatever their --provider.
std::string record_sought(const Request& request) {
  const db::WorkloadKey key = key_of(request);
  return concat(workload_flags(key.workload), ' ', key.pattern_hash, ' ', key.cache);
}

// Whether the job's device is, or may turn out to be, the one that is wanted.
bool may_share_a_device(const db::StoredJob& job, const Request& planned, const Request& wanted) {
  if (!job.device.model().empty()) return wanted.choose({job.device}).has_value();
  const auto agree = [](const std::string& first, const std::string& second, const char* any) {
    return first == any || second == any || normalized(first) == normalized(second);
  };
  return planned.target.kind != "emulated" && agree(planned.target.kind, wanted.target.kind, "auto") &&
         agree(planned.target.architecture, wanted.target.architecture, "") &&
         agree(planned.model, wanted.model, "");
}

// The running and queued jobs for that device, by each record that they seek.
std::map<std::string, int64_t> workloads_in_hand(db::Connection& connection, const Request& wanted) {
  std::map<std::string, int64_t> jobs;
  for (const int64_t id : db::running_jobs(connection)) {
    const db::StoredJob stored = db::load_job(connection, id);
    const pb::JobSpec& spec = stored.job.spec();
    // Nobody takes up the job of a command that was killed, unless a lasting daemon starts.
    if (!stored.ending.empty() || spec.refresh() || !spec.detached()) continue;
    for (const pb::Part& part : parts_or_workload(spec.parts(), spec.query())) {
      const Request planned(query_for(part, spec.query()));
      if (may_share_a_device(stored, planned, wanted)) jobs.emplace(record_sought(planned), id);
    }
  }
  return jobs;
}

// With its pattern, which only the job that made the record has.
pb::Workload whole_workload(db::Connection& reader, int64_t task, const pb::Record& record) {
  return record.pattern_hash().empty() ? record.workload()
                                       : db::query_of_task(reader, record.job(), task).workload();
}

}  // namespace

pb::QueueReply queue_misses(const Services& services, pb::JobSpec spec, int64_t most_jobs) {
  spec.set_detached(true);
  spec.clear_request_id();
  *spec.mutable_query() = with_last_reference(services, with_served_overrides(services, spec.query()));
  std::vector<pb::Part> misses = parts_or_workload(spec.parts(), spec.query());
  const pb::Query query = *spec.mutable_query() = aimed_at_one_device(services, misses, spec.query());
  const auto request_for = [&](const pb::Part& part) { return Request(query_for(part, query)); };
  std::erase_if(misses,
                [&](const pb::Part& part) { return find_best(services, request_for(part)).has_value(); });
  pb::QueueReply reply;
  if (misses.empty()) return reply;

  // In one transaction, since other processes may be queueing the same.
  services.database.write([&](db::Connection& writer) {
    const std::map<std::string, int64_t> in_hand = workloads_in_hand(writer, request_for(misses.front()));
    std::set<int64_t> earlier;
    std::erase_if(misses, [&](const pb::Part& part) {
      const auto found = in_hand.find(record_sought(request_for(part)));
      if (found != in_hand.end()) earlier.insert(found->second);
      return found != in_hand.end();
    });
    reply.mutable_earlier_jobs()->Assign(earlier.begin(), earlier.end());
    if (misses.empty()) return;
    if (std::ssize(db::running_jobs(writer)) >= most_jobs)
      throw LimitError(concat(most_jobs, " jobs are running or queued, which is the daemon's --max-jobs"));
    if (!spec.parts().empty()) spec.mutable_parts()->Assign(misses.begin(), misses.end());
    const std::string command = check_spec(spec);
    reply.set_job(db::add_job(writer, spec, command));
    reply.set_queued(std::ssize(misses));
  });
  return reply;
}

std::vector<pb::JobSpec> stale_workloads(const Services& services) {
  std::map<std::string, pb::JobSpec> specs;
  services.database.read([&](db::Connection& reader) {
    for (const int64_t task : db::served_tasks(reader)) {
      std::optional<db::StoredRecord> stored = db::provider_record(reader, task, "");
      if (!stored) continue;
      pb::Record& record = stored->record;
      const pb::Workload workload = whole_workload(reader, task, record);
      mark_if_stale(services.tracker.compilers(), *make_tunable(from_proto(workload)), record);
      if (!record.stale()) continue;
      // A user's kernel goes alone: running it takes a permission that the others do not need.
      pb::JobSpec& spec = specs[concat(device_flags(record.device()), record.cache(), workload.threads(),
                                       workload.has_kernel() ? concat(' ', task) : "")];
      aim_at(*spec.mutable_query(), record.device());
      spec.mutable_query()->set_cache(record.cache());
      pb::Part& part = *spec.add_parts();
      *part.mutable_workload() = workload;
      part.set_count(1);
    }
  });
  std::vector<pb::JobSpec> list;
  for (auto& entry : specs) list.push_back(std::move(entry.second));
  return list;
}

}  // namespace tunerd
