#include "db/dumped_tables.h"

#include <algorithm>

#include "base/text.h"
#include "db/records.h"

namespace tunerd::db {
namespace {

// Which daemon and command a job belongs to is not for another host to know: it would resume the job.
bool is_local(const std::string& table, const std::string& column) {
  if (column == "id" || column == "outranked") return true;
  const auto of_jobs = {"uid", "command", "request_id", "embedded", "ending"};
  return table == "jobs" && std::ranges::find(of_jobs, column) != of_jobs.end();
}

// What is selected for a table, whose rows are called t.
struct Selection {
  Selection(Connection& connection, const std::string& table) : source(table) {
    Layout layout = layout_of(connection, table);
    if (table == "bans") source = "(SELECT row_number() OVER () AS rowid, * FROM bans)";
    if (table == "pins") {
      source = concat("(SELECT pins.task AS rowid, pins.task, ", record_identity,
                      " FROM pins JOIN records ON records.id = record)");
      layout.has_job = true;
      for (const std::string& name : split(record_identity, ",")) {
        if (name != "job") layout.columns.push_back({name});
      }
    }
    source += " AS t";
    if (layout.has_task) {
      source += " LEFT JOIN tasks ON tasks.id = t.task";
      for (const Column& column : layout_of(connection, "tasks").columns)
        add(column.name, "tasks." + column.name);
    }
    if (layout.has_job) source += " LEFT JOIN jobs ON jobs.id = t.job";
    if (layout.has_job || table == "jobs") {
      add("job", layout.has_job ? "jobs.uid" : "t.uid");
      job = layout.has_job ? "t.job" : "t.id";
    }
    for (const Column& column : layout.columns) add(column.name, "t." + column.name);
    task = layout.has_task ? "t.task" : "0";
  }

  void add(const std::string& name, const std::string& expression) {
    names.push_back(name);
    expressions += ", " + expression;
  }

  std::string sql() const {
    return concat("SELECT t.rowid, ", task, expressions, " FROM ", source, " WHERE t.rowid > ? AND +", job,
                  " <= ? ORDER BY t.rowid");
  }

  std::string source;
  std::vector<std::string> names;
  std::string expressions;
  std::string task;
  std::string job = "0";
};

}  // namespace

const Cell& Entry::operator[](std::string_view name) const {
  static const Cell null;
  const auto found = std::ranges::find(fields, name, &Fields::value_type::first);
  return found == fields.end() ? null : found->second;
}

const std::string& Entry::text(std::string_view name) const {
  static const std::string empty;
  const auto* text = std::get_if<std::string>(&(*this)[name]);
  return text != nullptr ? *text : empty;
}

double Entry::number(std::string_view name) const {
  const Cell& value = (*this)[name];
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  return std::holds_alternative<double>(value) ? std::get<double>(value) : 0;
}

const std::vector<DumpedTable>& dumped_tables() {
  static const std::vector<DumpedTable> tables{{"job", "jobs"},
                                               {"part", "job_parts"},
                                               {"library", "job_libraries"},
                                               {"trial", "trials", true},
                                               {"disqualified", "disqualified"},
                                               {"ban", "bans"},
                                               {"record", "records", true},
                                               {"pin", "pins"}};
  return tables;
}

Layout layout_of(Connection& connection, const std::string& table) {
  Rows rows = connection.query(
      R"(SELECT name, type, "notnull" AND dflt_value IS NULL, dflt_value, )"
      R"((SELECT "table" FROM pragma_foreign_key_list(?1) WHERE "from" = name) FROM pragma_table_info(?1))",
      table);
  Layout layout;
  while (rows.next()) {
    Column column{rows.text(), rows.text(), rows.integer() != 0, rows.text()};
    const std::string parent = rows.text();
    layout.has_task = layout.has_task || parent == "tasks";
    layout.needs_task = layout.needs_task || (parent == "tasks" && column.is_required);
    layout.has_job = layout.has_job || parent == "jobs";
    if (parent.empty() && !is_local(table, column.name)) layout.columns.push_back(std::move(column));
  }
  return layout;
}

int64_t last_job(Connection& connection) {
  return *connection.integer("SELECT max(id) FROM jobs");
}

std::vector<Entry> next_entries(Connection& connection, const DumpedTable& table, int64_t last_job,
                                int64_t& position) {
  const Selection selection(connection, table.name);
  const bool says_source = std::ranges::count(selection.names, "imported_at") > 0;
  Rows rows = connection.query(selection.sql(), position, last_job);
  std::vector<Entry> page;
  for (size_t bytes = 0; bytes < dump_page_bytes && rows.next();) {
    position = rows.integer();
    const int64_t task = rows.integer();
    Entry& entry = page.emplace_back(Entry{table.kind});
    for (const std::string& name : selection.names) {
      const auto* text = std::get_if<std::string>(&entry.fields.emplace_back(name, rows.cell()).second);
      bytes += name.size() + (text != nullptr ? text->size() : sizeof(double));
    }
    if (says_source)
      entry.fields.emplace(entry.fields.begin(), "source",
                           entry.has("imported_at") ? "imported" : "measured");
    if (table.name != "records") continue;
    const auto current = provider_record(connection, task, entry.text("provider"));
    entry.fields.emplace_back("current", int64_t{current && current->id == position});
  }
  return page;
}

}  // namespace tunerd::db
