#pragma once

// Our own results as entries that mean the same in any database. An entry has the columns of its row,
// whatever the schema has, so a new column needs no code here. In place of row numbers it has its task's key,
// and the uid of its job as `job`.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "db/connection.h"

namespace tunerd::db {

inline constexpr size_t dump_page_bytes = 512 << 10;

struct Entry {
  using Fields = std::vector<std::pair<std::string, Cell>>;

  // A field that is absent is null.
  const Cell& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return (*this)[name].index() != 0; }
  // Empty or zero where it is of another type.
  const std::string& text(std::string_view name) const;
  double number(std::string_view name) const;

  std::string kind;
  Fields fields;
};

struct DumpedTable {
  std::string kind;
  std::string name;
  bool has_times = false;
};
// An entry refers only to those of earlier tables.
const std::vector<DumpedTable>& dumped_tables();

struct Column {
  std::string name;
  std::string type;
  bool is_required = false;
  std::string default_sql;
};

struct Layout {
  std::vector<Column> columns;  // Without those that mean something only in this file.
  bool has_task = false;
  bool needs_task = false;  // A job or a part has none until a runner has matched its target.
  bool has_job = false;
};
Layout layout_of(Connection& connection, const std::string& table);

// What tells a record from the others of its task, and by which a pin names it.
inline constexpr const char* record_identity = "job, config, time_ms, measured_at, artifact_sha256";

int64_t last_job(Connection& connection);
// A page that begins after `position`, and moves that on; an empty one is the end. What belongs to a job
// after the last is left out.
std::vector<Entry> next_entries(Connection& connection, const DumpedTable& table, int64_t last_job,
                                int64_t& position);

}  // namespace tunerd::db
