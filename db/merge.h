#pragma once

#include <map>
#include <optional>
#include <string>

#include "db/dumped_tables.h"

namespace tunerd::db {

// Adds the entries of another database's dump, within one transaction. What it adds is marked as imported.
class Merger {
 public:
  explicit Merger(Connection& connection) : connection_(connection) {}

  // Returns false for a duplicate. Throws InputError, having stored no result, if the entry is malformed or
  // would overrule what this database has decided.
  bool add(const Entry& entry);

 private:
  struct Job {
    int64_t id = 0;
    bool is_running = false;
  };

  const Layout& layout(const std::string& table);
  void refuse_unknown_fields(const Entry& entry, const std::string& table);
  int64_t task_of(const Entry& entry);
  Job job_of(const Entry& entry);
  // A field of `settings` replaces the entry's, or fills a column that entries do not have.
  bool insert(const std::string& table, const Entry& entry, Entry settings);

  bool add_job(const Entry& entry);
  bool add_trial(const Entry& entry);
  bool add_record(const Entry& entry);
  bool add_ban(const Entry& entry);
  bool add_pin(const Entry& entry);

  Connection& connection_;
  std::map<std::string, Layout> layouts_;
  std::map<std::vector<Cell>, int64_t> tasks_;
  std::string now_;
};

}  // namespace tunerd::db
