#include "db/merge.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "db/records.h"

namespace tunerd::db {
namespace {

const std::string is_this_record = concat('(', record_identity, ") = (?, ?, ?, ?, ?)");

// An earlier dump may have caught a job under way. These say when a later one replaces its rows.
const std::map<std::string, std::string> has_progressed{
    {"jobs",
     "imported_at IS NOT NULL AND state = 'interrupted' AND (excluded.state != state OR excluded.seconds > "
     "seconds)"},
    {"job_parts",
     "job IN (SELECT id FROM jobs WHERE imported_at IS NOT NULL) AND ((task IS NULL AND excluded.task IS NOT "
     "NULL) OR "
     "excluded.converged_at > converged_at OR (reason = '' AND excluded.reason != ''))"}};

std::vector<Cell> identity_of(const Entry& entry, int64_t job) {
  return {job, entry["config"], entry["time_ms"], entry["measured_at"], entry["artifact_sha256"]};
}

Cell checked(const Cell& value, const Column& column) {
  if (value.index() == 0 && column.is_required) throw InputError("it has no " + column.name);
  const bool is_whole = std::holds_alternative<int64_t>(value);
  const bool fits = column.type == "INTEGER" ? is_whole
                    : column.type == "REAL"  ? is_whole || std::holds_alternative<double>(value)
                                             : std::holds_alternative<std::string>(value);
  if (value.index() != 0 && !fits)
    throw InputError(concat("its ", column.name, " is not of the type ", column.type));
  return value;
}

// The parts of an INSERT.
struct Row {
  void add(const Column& column, const Cell& value) {
    std::string place = column.type == "BLOB" ? "CAST(? AS BLOB)" : "?";
    if (!column.default_sql.empty()) place = "coalesce(" + place + ", " + column.default_sql + ')';
    names += (values.empty() ? "" : ", ") + column.name;
    places += (values.empty() ? "" : ", ") + place;
    values.push_back(value);
  }

  std::string into(const std::string& table) const {
    return " INTO " + table + " (" + names + ") VALUES (" + places + ')';
  }

  std::string names;
  std::string places;
  std::vector<Cell> values;
};

bool has_column(const Layout& layout, std::string_view name) {
  return std::ranges::find(layout.columns, name, &Column::name) != layout.columns.end();
}

}  // namespace

const Layout& Merger::layout(const std::string& table) {
  const auto [found, is_new] = layouts_.try_emplace(table);
  if (is_new) found->second = layout_of(connection_, table);
  return found->second;
}

// Storing the rest could file a result under the wrong key.
void Merger::refuse_unknown_fields(const Entry& entry, const std::string& table) {
  const Layout& own = layout(table == "pins" ? "records" : table);
  const Layout& of_task = layout("tasks");
  for (const auto& [name, value] : entry.fields) {
    if (has_column(own, name) || (own.has_task && has_column(of_task, name))) continue;
    if (name != "job" && name != "source" && name != "current")
      throw InputError(concat("its key ", name, " is not known here; a newer tunerd may have written it"));
  }
}

int64_t Merger::task_of(const Entry& entry) {
  const std::vector<Column>& columns = layout("tasks").columns;
  std::vector<Cell> key;
  for (const Column& column : columns) key.push_back(checked(entry[column.name], column));
  if (const auto known = tasks_.find(key); known != tasks_.end()) return known->second;
  Row row;
  for (const Column& column : columns) row.add(column, entry[column.name]);
  return tasks_[key] = *connection_.integer(
             "INSERT" + row.into("tasks") + " ON CONFLICT DO UPDATE SET flops = flops RETURNING id",
             row.values);
}

Merger::Job Merger::job_of(const Entry& entry) {
  Rows row = connection_.query("SELECT id, state = 'running' FROM jobs WHERE uid = ?", entry.text("job"));
  if (!row.next()) throw InputError("the line of its job has not been imported");
  return {row.integer(), row.integer() != 0};
}

bool Merger::insert(const std::string& table, const Entry& entry, Entry settings) {
  const Layout& own = layout(table);
  if (has_column(own, "imported_at") && !entry.has("imported_at"))
    settings.fields.emplace_back("imported_at", now_);
  if (own.has_job && !settings.has("job")) settings.fields.emplace_back("job", job_of(entry).id);
  if (own.needs_task || (own.has_task && entry.has("task")))
    settings.fields.emplace_back("task", task_of(entry));
  Row row;
  for (const Column& column : own.columns) {
    if (!settings.has(column.name)) row.add(column, checked(entry[column.name], column));
  }
  for (const auto& [name, value] : settings.fields) row.add({name}, value);
  const auto progress = has_progressed.find(table);
  if (progress == has_progressed.end())
    return connection_.execute("INSERT OR IGNORE" + row.into(table), row.values);
  return connection_.execute("INSERT" + row.into(table) + " ON CONFLICT DO UPDATE SET (" + row.names +
                                 ") = (" + row.places + ") WHERE " + progress->second,
                             row.values, row.values);
}

bool Merger::add_job(const Entry& entry) {
  if (entry.text("job").empty()) throw InputError("it has no job");
  // No command here is its own, so nothing resumes it.
  const std::string state =
      entry.text("state") == job_state::running ? job_state::interrupted : entry.text("state");
  return insert("jobs", entry,
                {.fields = {{"uid", entry["job"]}, {"command", ""}, {"request_id", ""}, {"state", state}}});
}

bool Merger::add_trial(const Entry& entry) {
  const Job job = job_of(entry);
  const int64_t task = task_of(entry);
  const std::string& config = entry.text("config");
  Entry settings{.fields = {{"job", job.id}}};
  if (const auto is_same =
          connection_.integer("SELECT task = ? AND config = ? FROM trials WHERE job = ? AND number = ?", task,
                              config, job.id, std::vector{entry["number"]})) {
    // Else two copies of a database have each gone on with the job.
    if (*is_same != 0 ||
        connection_.integer("SELECT 1 FROM trials WHERE job = ? AND +task = ? AND config = ?", job.id, task,
                            config))
      return false;
    settings.fields.emplace_back(
        "number", *connection_.integer("SELECT max(number) + 1 FROM trials WHERE job = ?", job.id));
  }
  if (job.is_running) throw InputError("its job is running here; import it again once that has ended");
  // The first result for a config is the one that searches see.
  if (connection_.integer(
          "SELECT 1 FROM trials WHERE task = ? AND template_version = ? AND config = ? AND settled", task,
          std::vector{entry["template_version"]}, config))
    settings.fields.emplace_back("settled", int64_t{0});
  return insert("trials", entry, std::move(settings));
}

bool Merger::add_record(const Entry& entry) {
  const int64_t task = task_of(entry);
  if (connection_.integer("SELECT 1 FROM records WHERE task = ? AND " + is_this_record, task,
                          identity_of(entry, job_of(entry).id)))
    return false;
  bool takes_over = entry.number("current") != 0;
  // What its own database has replaced is no rival, even if the device was faster that day.
  if (const auto rival = provider_record(connection_, task, entry.text("provider"));
      takes_over && rival &&
      connection_.integer("SELECT outranked FROM records WHERE id = ?", rival->id) == 0) {
    takes_over = std::pair(entry.number("confirmed") == 0, entry.number("time_ms")) <
                 std::pair(!rival->record.confirmed(), rival->record.timing().time_ms());
  }
  return insert("records", entry, {.fields = {{"outranked", int64_t{!takes_over}}}});
}

bool Merger::add_ban(const Entry& entry) {
  if (!insert("bans", entry, {})) return false;
  if (!connection_.integer("SELECT 1 FROM pins JOIN records ON records.id = record JOIN banned "
                           "ON banned.task = records.task AND banned.config = records.config"))
    return true;
  Row row;
  for (const Column& column : layout("bans").columns) row.add(column, entry[column.name]);
  connection_.execute("DELETE FROM bans WHERE (" + row.names + ") = (" + row.places + ')', row.values);
  throw InputError("it bans the config of a record that is pinned here");
}

bool Merger::add_pin(const Entry& entry) {
  const int64_t task = task_of(entry);
  const std::optional<int64_t> record =
      connection_.integer("SELECT id FROM records WHERE " + is_this_record + " ORDER BY task != ?",
                          identity_of(entry, job_of(entry).id), task);
  if (!record) throw InputError("the line of its record has not been imported");
  if (const auto pinned = connection_.integer("SELECT record FROM pins WHERE task = ?", task)) {
    if (pinned == record) return false;
    throw InputError("another record of its workload is pinned here");
  }
  if (connection_.integer("SELECT 1 FROM banned WHERE task = ? AND config = ?", task, entry.text("config")))
    throw InputError("it pins a config that is banned here");
  if (const auto served = best_record(connection_, task);
      served && served->record.imported_at().empty() &&
      served->record.timing().time_ms() < entry.number("time_ms"))
    throw InputError("it would displace a faster record that was measured here; `tune pin` does that");
  return connection_.execute("INSERT INTO pins (task, record) VALUES (?, ?)", task, record);
}

bool Merger::add(const Entry& entry) {
  const auto table = std::ranges::find(dumped_tables(), entry.kind, &DumpedTable::kind);
  if (table == dumped_tables().end())
    throw InputError(
        concat("its kind '", entry.kind, "' is not known here; a newer tunerd may have written it"));
  refuse_unknown_fields(entry, table->name);
  if (now_.empty()) {
    Rows row = connection_.query("SELECT strftime('%Y-%m-%dT%H:%M:%SZ')");
    row.next();
    now_ = row.text();
  }
  if (entry.kind == "job") return add_job(entry);
  if (entry.kind == "trial") return add_trial(entry);
  if (entry.kind == "record") return add_record(entry);
  if (entry.kind == "ban") return add_ban(entry);
  if (entry.kind == "pin") return add_pin(entry);
  return insert(table->name, entry, {});
}

}  // namespace tunerd::db
