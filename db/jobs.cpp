#include "db/jobs.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "db/records.h"
#include "db/trials.h"
#include "proto/convert.h"

namespace tunerd::db {
namespace {

std::vector<int64_t> ids(Rows rows) {
  std::vector<int64_t> found;
  while (rows.next()) found.push_back(rows.integer());
  return found;
}

void count_trials(Connection& connection, pb::Job& job, double flops) {
  Rows rows = connection.query(
      "SELECT status, count(*), min(time_ms) FROM trials WHERE job = ? GROUP BY status", job.id());
  while (rows.next()) {
    const std::string status = rows.text();
    const int64_t count = rows.integer();
    job.set_trials(job.trials() + count);
    if (status != "ok") {
      (*job.mutable_failures())[status] = count;
      continue;
    }
    job.set_valid(count);
    if (const double best_ms = rows.real(); best_ms > 0) job.set_best_gflops(flops / best_ms / 1e6);
  }
}

template <typename Standing>
void read_cause(Rows& row, Detail detail, Standing& standing) {
  const std::string bytes = row.text();
  if (detail == Detail::whole && !bytes.empty() && !standing.mutable_cause()->ParseFromString(bytes))
    throw Error("the stored cause of a failed job is damaged");
}

void load_parts(Connection& connection, Detail detail, StoredJob& stored) {
  pb::Job& job = stored.job;
  for (const pb::Part& part : job.spec().parts()) {
    *job.add_parts()->mutable_part() = part;
    keep_only_name(*job.mutable_parts()->rbegin()->mutable_part()->mutable_workload());
  }
  stored.part_tasks.resize(job.parts_size());
  for (Rows rows = connection.query(
           "SELECT part, task, reason, converged_at, cause FROM job_parts WHERE job = ? AND part < ?",
           job.id(), job.parts_size());
       rows.next();) {
    const auto part = static_cast<int>(rows.integer());
    pb::PartStanding& standing = *job.mutable_parts(part);
    stored.part_tasks[part] = rows.integer();
    standing.set_reason(rows.text());
    standing.set_converged_at(rows.integer());
    read_cause(rows, detail, standing);
  }
}

void count_trials_of_parts(Connection& connection, StoredJob& stored) {
  pb::Job& job = stored.job;
  std::map<int64_t, pb::PartStanding*> by_task;
  for (int part = 0; part < job.parts_size(); ++part)
    by_task[stored.part_tasks[part]] = job.mutable_parts(part);
  Rows rows = connection.query(
      "SELECT task, count(*), sum(status = 'ok'), min(time_ms), min(number) FROM trials WHERE job = ? GROUP "
      "BY task",
      job.id());
  while (rows.next()) {
    const auto found = by_task.find(rows.integer());
    if (found == by_task.end()) continue;
    pb::PartStanding& standing = *found->second;
    standing.set_trials(rows.integer());
    standing.set_valid(rows.integer());
    standing.set_best_ms(rows.real());
    if (standing.valid() > 0 || standing.has_cause()) continue;
    *standing.mutable_cause() =
        TrialCursor{job.id(), rows.integer() - 1}.next_page(connection).at(0).failure();
    if (job.state() == job_state::failed && !job.has_cause()) *job.mutable_cause() = standing.cause();
  }
}

pb::JobSpec read_spec(Rows& row, int64_t job) {
  pb::JobSpec spec;
  if (!spec.ParseFromString(row.text())) throw Error(concat("the spec of job ", job, " is damaged"));
  return spec;
}

}  // namespace

int64_t add_job(Connection& connection, const pb::JobSpec& spec, const std::string& command) {
  connection.execute("INSERT INTO jobs (command, request_id, state, spec) VALUES (?, ?, 'running', ?)",
                     command, spec.request_id(), Bytes{spec.SerializeAsString()});
  return connection.last_row_id();
}

bool reopen_job(Connection& connection, int64_t job, const std::string& request_id) {
  return connection.execute(
      "UPDATE jobs SET state = 'running', ending = '', reason = '', request_id = ? WHERE id = ? AND state IN "
      "('running', "
      "'interrupted') AND ending != 'cancelled'",
      request_id, job);
}

void set_job_embedded(Connection& connection, int64_t job, bool embedded) {
  connection.execute("UPDATE jobs SET embedded = ? WHERE id = ?", embedded, job);
}

void set_job_task(Connection& connection, int64_t job, int64_t task) {
  connection.execute("UPDATE jobs SET task = ? WHERE id = ?", task, job);
}

void set_part_task(Connection& connection, int64_t job, int64_t part, int64_t task) {
  connection.execute("INSERT OR REPLACE INTO job_parts (job, part, task) VALUES (?, ?, ?)", job, part, task);
}

void set_job_ending(Connection& connection, int64_t job, const std::string& state) {
  connection.execute("UPDATE jobs SET ending = ? WHERE id = ? AND ending != 'cancelled'", state, job);
}

void set_job_seconds(Connection& connection, int64_t job, double seconds) {
  connection.execute("UPDATE jobs SET seconds = ? WHERE id = ?", seconds, job);
}

void end_job(Connection& connection, const pb::Job& job) {
  // Nothing has shown that the device works, so a later job may try these configs again.
  if (job.valid() == 0 || !job.parts().empty())
    connection.execute(
        "UPDATE trials SET settled = 0 WHERE job = ?1 AND settled AND task NOT IN (SELECT task FROM trials "
        "WHERE "
        "job = ?1 AND status = 'ok')",
        job.id());
  for (int part = 0; part < job.parts_size(); ++part) {
    connection.execute(
        "INSERT INTO job_parts (job, part, reason, converged_at, cause) VALUES (?1, ?2, ?3, ?4, ?5) "
        "ON CONFLICT DO UPDATE SET reason = ?3, converged_at = ?4, cause = ?5",
        job.id(), part, job.parts(part).reason(), job.parts(part).converged_at(),
        Bytes{job.parts(part).cause().SerializeAsString()});
  }
  connection.execute(
      "UPDATE jobs SET state = ?, reason = ?, bad_input = ?, seconds = ?, converged_at = ?, learned_from = "
      "?, "
      "cause = ? WHERE id = ?",
      job.state(), job.reason(), job.bad_input(), job.seconds(), job.converged_at(),
      join(job.learned_from(), "\n"), Bytes{job.cause().SerializeAsString()}, job.id());
}

StoredJob load_job(Connection& connection, int64_t id, Detail detail) {
  Rows row = connection.query(
      "SELECT command, ending, jobs.task, state, reason, bad_input, seconds, converged_at, learned_from, "
      "created_at, imported_at, cause, spec, device_kind, architecture, device, flops "
      "FROM jobs LEFT JOIN tasks ON tasks.id = jobs.task WHERE jobs.id = ?",
      id);
  if (!row.next()) throw NotFoundError(concat("there is no job ", id, "; `tune jobs` lists them"));
  StoredJob stored{.command = row.text(), .ending = row.text(), .task = row.integer()};
  pb::Job& job = stored.job;
  job.set_id(id);
  job.set_state(row.text());
  job.set_reason(row.text());
  job.set_bad_input(row.integer() != 0);
  job.set_seconds(row.real());
  job.set_converged_at(row.integer());
  for (const std::string& task : split(row.text(), "\n")) {
    if (!task.empty()) job.add_learned_from(task);
  }
  job.set_created_at(row.text());
  job.set_imported_at(row.text());
  read_cause(row, detail, job);
  *job.mutable_spec() = read_spec(row, id);
  stored.device = read_device(row);
  job.set_device(stored.device.model());
  const bool is_model = !job.spec().parts().empty();
  if (is_model) load_parts(connection, detail, stored);
  if (detail == Detail::outline) return stored;
  count_trials(connection, job, is_model ? 0 : row.real());
  if (is_model) {
    count_trials_of_parts(connection, stored);
  } else if (job.state() == job_state::failed && job.trials() > 0 && !job.has_cause()) {
    // With no valid trial, the default config's failure says most.
    const pb::Trial telling =
        TrialCursor{id, job.valid() == 0 ? 0 : job.trials() - 1}.next_page(connection).at(0);
    if (telling.has_failure()) *job.mutable_cause() = telling.failure();
  }
  return stored;
}

pb::Query query_of_task(Connection& connection, int64_t job, int64_t task) {
  Rows row = connection.query(
      "SELECT spec, (SELECT part FROM job_parts WHERE job = ?1 AND task = ?2) FROM jobs WHERE id = ?1", job,
      task);
  if (!row.next()) throw NotFoundError(concat("there is no job ", job));
  pb::JobSpec spec = read_spec(row, job);
  if (const auto part = static_cast<int>(row.integer()); part < spec.parts_size())
    *spec.mutable_query()->mutable_workload() = spec.parts(part).workload();
  return spec.query();
}

std::vector<int64_t> all_jobs(Connection& connection) {
  return ids(connection.query("SELECT id FROM jobs ORDER BY id"));
}

std::vector<int64_t> running_jobs(Connection& connection, bool embedded_too) {
  return ids(connection.query(
      "SELECT id FROM jobs WHERE state = 'running' AND (? OR NOT embedded) ORDER BY id", embedded_too));
}

std::vector<int64_t> unfinished_jobs(Connection& connection, const std::string& command) {
  return ids(connection.query(
      "SELECT id FROM jobs WHERE state IN ('running', 'interrupted') AND command = ? ORDER BY id DESC",
      command));
}

std::optional<int64_t> job_of_request(Connection& connection, const std::string& request_id) {
  return request_id.empty() ? std::nullopt
                            : connection.integer("SELECT id FROM jobs WHERE request_id = ?", request_id);
}

}  // namespace tunerd::db
