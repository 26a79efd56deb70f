#include "db/libraries.h"

#include "base/text.h"

namespace tunerd::db {

void set_job_libraries(Connection& connection, int64_t job, int64_t task,
                       const std::vector<pb::Library>& libraries) {
  connection.execute("DELETE FROM job_libraries WHERE job = ? AND task = ?", job, task);
  for (const pb::Library& library : libraries) {
    connection.execute("INSERT OR REPLACE INTO job_libraries VALUES (?, ?, ?, ?, ?, ?, ?)", job, task,
                       library.provider(), library.version(), library.needs(), library.refusal(),
                       join(library.left_out(), "\n"));
  }
}

void leave_out(Connection& connection, int64_t job, int64_t task, const pb::Trial& refused) {
  connection.execute(
      "UPDATE job_libraries SET left_out = left_out || ? WHERE job = ? AND task = ? AND provider = ?",
      concat('\n', refused.config(), ": on ", refused.worker(), ", ", refused.failure().message()), job, task,
      refused.provider());
}

std::vector<pb::Library> job_libraries(Connection& connection, int64_t job, int64_t task) {
  Rows rows = connection.query(
      "SELECT provider, version, needs, refusal, left_out FROM job_libraries WHERE job = ? AND task = ? "
      "ORDER BY provider",
      job, task);
  std::vector<pb::Library> libraries;
  while (rows.next()) {
    pb::Library& library = libraries.emplace_back();
    library.set_provider(rows.text());
    library.set_version(rows.text());
    library.set_needs(rows.text());
    library.set_refusal(rows.text());
    for (const std::string& line : split(rows.text(), "\n")) {
      if (!line.empty()) library.add_left_out(line);
    }
  }
  return libraries;
}

}  // namespace tunerd::db
