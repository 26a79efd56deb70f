#include "tuner/answers/inquiry.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "db/inquiry.h"
#include "db/jobs.h"
#include "proto/config_json.h"
#include "proto/convert.h"
#include "tuner/best.h"
#include "tuner/staleness.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

using Send = std::function<void(const pb::HistoryReply&)>;
using Records = std::vector<db::StoredRecord>;

// One set of finals gives all its records the same time for the default config.
Records finals_of(const pb::Record& member, const Records& newest_first) {
  Records finals;
  std::set<std::string> configs{member.config()};
  for (const auto& [id, record] : newest_first) {
    const bool is_rival = member.confirmed() && record.confirmed() && record.job() == member.job() &&
                          record.default_time_ms() == member.default_time_ms() &&
                          configs.insert(record.config()).second;
    if (id == member.id() || is_rival) finals.push_back({id, record});
  }
  return finals;
}

// Zero if the job left no record.
int64_t winner_of_job(int64_t job, const Records& newest_first) {
  const auto latest = std::ranges::find(newest_first, job,
                                        [](const db::StoredRecord& stored) { return stored.record.job(); });
  if (latest == newest_first.end()) return 0;
  return std::ranges::min(finals_of(latest->record, newest_first), {},
                          [](const db::StoredRecord& stored) { return stored.record.timing().time_ms(); })
      .id;
}

void add_space(const Request& request, bool with_default, pb::TaskFacts& facts) {
  const ConfigSpace space = request.op->space(architecture_named(facts.device().architecture()));
  if (with_default) facts.set_default_config(to_json(space.config_at(space.default_point())));
  std::map<std::string, std::set<KnobValue>> offered;
  for (const Algorithm& algorithm : space.algorithms()) {
    if (!algorithm.name.empty()) offered["algorithm"].insert(algorithm.name);
    for (const Knob& knob : algorithm.knobs)
      offered[knob.name].insert(knob.values.begin(), knob.values.end());
  }
  for (const auto& [name, values] : offered) {
    pb::TaskFacts::Knob& knob = *facts.add_knobs();
    knob.set_name(name);
    for (const KnobValue& value : values) knob.add_values(value_to_json(value));
  }
}

// The winner is that record, or with none the job's.
pb::TaskFacts facts_of(const Services& services, const Request& request, int64_t task, int64_t job,
                       int64_t record) {
  pb::TaskFacts facts;
  facts.set_id(task);
  keep_only_name(*facts.mutable_workload() = request.workload);
  facts.set_cache(request.cache);
  facts.set_flops(request.op->flops());
  facts.set_tensor_bytes(request.op->tensor_bytes());
  facts.set_unchecked(request.is_unchecked());
  if (task == 0) return facts;

  const Records records = services.database.read([&](db::Connection& reader) {
    *facts.mutable_device() = db::device_of_task(reader, task);
    db::add_disqualified(reader, {task, template_version_on(request, facts.device())}, facts);
    return db::all_records(reader, task);
  });
  const auto winner =
      std::ranges::find(records, record != 0 ? record : winner_of_job(job, records), &db::StoredRecord::id);
  add_space(request,
            winner == records.end() ||
                winner->record.template_version() == template_version_on(request, facts.device()),
            facts);
  if (winner == records.end()) return facts;
  for (const auto& [id, finalist] : finals_of(winner->record, records))
    *(id == winner->id ? facts.mutable_winner() : facts.add_rivals()) = finalist;
  *facts.mutable_of_default() =
      services.database.read([&](db::Connection& reader) { return db::default_timing(reader, winner->id); });
  mark_if_stale(services.tracker.compilers(), *request.op, *facts.mutable_winner());
  if (const auto served = served_record(services, request, task)) facts.set_served_record(served->id);
  return facts;
}

void send_task(pb::TaskFacts facts, const Send& send) {
  pb::HistoryReply reply;
  *reply.mutable_task() = std::move(facts);
  send(reply);
}

void send_trials(const Services& services, db::BriefCursor cursor, const Send& send) {
  const auto next = [&](db::Connection& reader) { return cursor.next_page(reader); };
  for (auto page = services.database.read(next); !page.trials().empty(); page = services.database.read(next))
    send(page);
}

void tell_of_job(const Services& services, int64_t id, const Send& send) {
  if (id == 0) id = services.database.read(db::latest_job);
  // Asked first, since a job that ends meanwhile gives up its claim.
  const bool has_daemon = id > 0 && services.database.is_claimed(id);
  const db::StoredJob stored = services.database.read(
      [&](db::Connection& reader) { return db::load_job(reader, id, db::Detail::outline); });
  const pb::JobSpec& spec = stored.job.spec();
  pb::HistoryReply reply;
  pb::Job& job = *reply.mutable_job() = stored.job;
  job.clear_spec();
  job.clear_parts();
  if (job.state() == job_state::running && !has_daemon) job.set_state(job_state::interrupted);
  job.mutable_spec()->set_model(spec.model());
  send(reply);

  if (spec.parts().empty())
    send_task(facts_of(services, Request(spec.query()), stored.task, job.id(), 0), send);
  for (int i = 0; i < spec.parts_size(); ++i) {
    pb::TaskFacts facts = facts_of(services, Request(query_for(spec.parts(i), spec.query())),
                                   stored.part_tasks[i], job.id(), 0);
    facts.set_calls(std::max<int64_t>(spec.parts(i).count(), 1));
    facts.set_reason(stored.job.parts(i).reason());
    send_task(std::move(facts), send);
  }
  send_trials(services, {.job = job.id()}, send);
}

void tell_of_record(const Services& services, int64_t id, const Send& send) {
  db::Series series;
  const pb::Query query = services.database.read([&](db::Connection& reader) {
    series.task = db::task_of_record(reader, id);
    const Records records = db::all_records(reader, series.task);
    const auto found = std::ranges::find(records, id, &db::StoredRecord::id);
    if (found == records.end()) throw NotFoundError("the record has just been replaced; ask again");
    series.template_version = found->record.template_version();
    return db::query_of_task(reader, found->record.job(), series.task);
  });
  send_task(facts_of(services, Request(query), series.task, 0, id), send);
  send_trials(services, {.series = series}, send);
}

// The latest on the device that is meant. With no target, that of any device will do, an emulated one too.
db::TriedTask tried_task(const Services& services, const pb::Query& query) {
  const Request request(query);
  const std::vector<db::TriedTask> tasks = services.database.read(
      [&](db::Connection& reader) { return db::tried_tasks(reader, key_of(request)); });
  if (tasks.empty()) throw NotFoundError("no trial and " + explain_miss(services, request));
  std::vector<pb::Device> devices;
  std::set<std::string> targets;
  for (const db::TriedTask& task : tasks) {
    devices.push_back(task.device);
    targets.insert(device_flags(task.device));
  }
  if (const std::optional<pb::Device> device = request.choose(devices)) {
    return *std::ranges::find(tasks, queue_of(*device),
                              [](const db::TriedTask& task) { return queue_of(task.device); });
  }
  if (query.target().empty() && query.device().empty()) return tasks.front();
  throw NotFoundError(concat("no trial of ", request.workload_flags(), " on ", request.target_flags(),
                             ". It has some on:\n  ", join(targets, "\n  ")));
}

void tell_of_workload(const Services& services, const pb::Query& query, const Send& send) {
  const Request request(with_served_overrides(services, query));
  if (const auto best = request.target.kind == "emulated" ? std::nullopt : find_best(services, request))
    return tell_of_record(services, best->id, send);
  const db::TriedTask tried = tried_task(services, query);
  const Request as_tried(services.database.read(
      [&](db::Connection& reader) { return db::query_of_task(reader, tried.job, tried.series.task); }));
  send_task(facts_of(services, as_tried, tried.series.task, 0, 0), send);
  send_trials(services, {.series = tried.series}, send);
}

}  // namespace

void tell_history(const Services& services, const pb::HistoryRequest& wanted, const Send& send) {
  if (wanted.has_query()) return tell_of_workload(services, wanted.query(), send);
  if (wanted.has_record()) return tell_of_record(services, wanted.record(), send);
  tell_of_job(services, wanted.job(), send);
}

pb::TrialEvidence gather_evidence(const Services& services, const pb::TrialRef& trial) {
  return services.database.read([&](db::Connection& reader) {
    const db::Series series = db::series_of_trial(reader, trial.job(), trial.index());
    pb::TrialEvidence evidence;
    *evidence.mutable_trial() = db::TrialCursor{trial.job(), trial.index() - 1}.next_page(reader).at(0);
    *evidence.mutable_workload() = db::query_of_task(reader, trial.job(), series.task).workload();
    *evidence.mutable_device() = db::device_of_task(reader, series.task);
    evidence.set_template_version(series.template_version);
    evidence.set_timeout_seconds(db::load_job(reader, trial.job()).job.spec().timeout_seconds());
    for (const auto& [id, record] : db::all_records(reader, series.task)) {
      if (record.config() != evidence.trial().config() || !record.provider().empty() ||
          record.template_version() != series.template_version)
        continue;
      *evidence.mutable_stored() = db::load_artifact(reader, id);
      break;
    }
    return evidence;
  });
}

}  // namespace tunerd
