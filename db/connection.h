#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace tunerd::db {

// Its message names the file and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Binds as a BLOB, where plain text binds as TEXT.
struct Bytes {
  std::string_view data;
};

// A value whose type is known only at run time. A BLOB reads as a string, and a string binds as TEXT.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;

class Connection;

// The rows of a running query. Columns are read from left to right; NULL reads as zero or empty.
class Rows {
 public:
  Rows(const Connection& connection, sqlite3_stmt* statement);

  bool next();
  int64_t integer();
  double real();
  std::string text();
  Cell cell();

 private:
  friend class Connection;
  void bind_integer(int64_t value);
  void bind(std::integral auto value) { bind_integer(static_cast<int64_t>(value)); }
  void bind(double value);
  void bind(std::string_view value);
  void bind(Bytes value);
  void bind(std::monostate /*null*/) { ++bound_; }
  void bind(const std::vector<Cell>& values);
  template <typename Value>
  void bind(const std::optional<Value>& value) {
    if (value) {
      bind(*value);
    } else {
      ++bound_;
    }
  }

  const Connection* connection_;
  std::unique_ptr<sqlite3_stmt, void (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
  int column_ = 0;
};

// For one thread at a time. Statements are prepared once and kept.
class Connection {
 public:
  enum class Access { read, write, snapshot };  // Nothing changes a snapshot, so it is read with no locks.
  Connection(const std::filesystem::path& file, Access access);

  template <typename... Values>
  Rows query(const std::string& sql, const Values&... values) {
    Rows rows(*this, prepared(sql));
    (rows.bind(values), ...);
    return rows;
  }

  // Returns whether a row changed.
  template <typename... Values>
  bool execute(const std::string& sql, const Values&... values) {
    query(sql, values...).next();
    return changed();
  }

  // The first column of the first row.
  template <typename... Values>
  std::optional<int64_t> integer(const std::string& sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? std::optional(rows.integer()) : std::nullopt;
  }

  void run_script(const std::string& sql);
  int64_t last_row_id() const;
  void roll_back();
  void check(int result) const;

 private:
  sqlite3_stmt* prepared(const std::string& sql);
  bool changed() const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace tunerd::db
