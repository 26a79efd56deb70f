#include "tuner/jobs/job_description.h"

#include "db/libraries.h"
#include "proto/convert.h"
#include "tuner/best.h"

namespace tunerd {
namespace {

// The best kernel, our own best, and what each library said and achieved. A Job has them as a PartStanding
// does.
template <typename Standing>
void add_standings(const Services& services, Request request, int64_t job, int64_t task, Standing& standing) {
  if (const auto served = served_record(services, request, task)) *standing.mutable_best() = served->record;
  request.own_only = true;
  if (const auto ours = served_record(services, request, task)) *standing.mutable_best_own() = ours->record;
  services.database.read([&](db::Connection& reader) {
    for (const pb::Library& said : db::job_libraries(reader, job, task)) {
      pb::Library& library = *standing.add_libraries() = said;
      if (const auto theirs = db::provider_record(reader, task, said.provider()))
        *library.mutable_best() = theirs->record;
    }
  });
}

}  // namespace

pb::Job describe_job(const Services& services, int64_t id, db::Detail detail) {
  db::StoredJob stored =
      services.database.read([&](db::Connection& reader) { return db::load_job(reader, id, detail); });
  pb::Job& job = stored.job;
  pb::JobSpec& spec = *job.mutable_spec();
  const bool is_whole = detail == db::Detail::whole;
  if (is_whole && spec.parts().empty() && stored.task != 0)
    add_standings(services, Request(spec.query()), id, stored.task, job);
  for (int i = 0; is_whole && i < job.parts_size(); ++i) {
    if (const int64_t task = stored.part_tasks[i]; task != 0)
      add_standings(services, Request(query_for(spec.parts(i), spec.query())), id, task,
                    *job.mutable_parts(i));
  }
  keep_only_name(*spec.mutable_query()->mutable_workload());
  spec.clear_parts();
  spec.clear_request_id();
  return job;
}

}  // namespace tunerd
