#include "db/marks.h"

namespace tunerd::db {
namespace {

const std::string scope_columns =
    "task, shape, pattern_hash, layout, dtype, epilogue, threads, device_kind, architecture, device";
const std::string in_scope = " WHERE (" + scope_columns + ") = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

// Binds the scope's columns, and then the further values.
template <typename... Values>
Rows query_scope(Connection& connection, const std::string& sql, const WorkloadKey& key,
                 const pb::Device& device, const Values&... values) {
  const pb::Workload& workload = key.workload;
  return connection.query(sql, workload.task(), workload.shape(), key.pattern_hash, workload.layout(),
                          workload.dtype(), workload.epilogue(), workload.threads(), device.kind(),
                          device.architecture(), device.model(), values...);
}

}  // namespace

void pin(Connection& connection, int64_t task, int64_t record) {
  connection.execute("INSERT OR REPLACE INTO pins VALUES (?, ?)", task, record);
}

bool unpin(Connection& connection, int64_t task) {
  return connection.execute("DELETE FROM pins WHERE task = ?", task);
}

void ban(Connection& connection, const WorkloadKey& key, const pb::Device& device,
         const std::string& config) {
  query_scope(
      connection,
      "INSERT OR IGNORE INTO bans (" + scope_columns + ", config) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      key, device, config)
      .next();
  connection.execute(
      "DELETE FROM pins WHERE EXISTS (SELECT 1 FROM records JOIN banned USING (task, config) WHERE id = "
      "pins.record)");
}

bool unban(Connection& connection, const WorkloadKey& key, const pb::Device& device,
           const std::string& config) {
  return query_scope(connection, "DELETE FROM bans" + in_scope + " AND config = ? RETURNING 1", key, device,
                     config)
      .next();
}

std::vector<std::string> banned_configs(Connection& connection, const WorkloadKey& key,
                                        const pb::Device& device) {
  Rows rows = query_scope(connection, "SELECT config FROM bans" + in_scope + " ORDER BY config", key, device);
  std::vector<std::string> configs;
  while (rows.next()) configs.push_back(rows.text());
  return configs;
}

bool has_failed(Connection& connection, int64_t task, int template_version, const std::string& config) {
  const std::string it = " WHERE task = ?1 AND template_version = ?2 AND config = ?3";
  return connection
      .integer("SELECT 1 FROM disqualified" + it + " UNION ALL SELECT 1 FROM trials" + it +
                   " AND settled AND status != 'ok'",
               task, template_version, config)
      .has_value();
}

}  // namespace tunerd::db
