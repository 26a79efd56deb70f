#include "db/connection.h"

#include <sqlite3.h>

#include <cstring>
#include <format>

#include "base/error.h"
#include "base/text.h"

namespace tunerd::db {
namespace {

constexpr int busy_timeout_ms = 60000;

void release(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

// SQLite takes a null pointer for NULL, which an empty view may hold.
const char* never_null(std::string_view text) {
  return text.empty()
             ? ""
             : text.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): the size goes with it.
}

}  // namespace

Rows::Rows(const Connection& connection, sqlite3_stmt* statement)
    : connection_(&connection), statement_(statement, release) {}

bool Rows::next() {
  column_ = 0;
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) connection_->check(result);
  return result == SQLITE_ROW;
}

int64_t Rows::integer() {
  return sqlite3_column_int64(statement_.get(), column_++);
}

double Rows::real() {
  return sqlite3_column_double(statement_.get(), column_++);
}

std::string Rows::text() {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column_));
  const auto size = static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column_++));
  return size == 0 ? std::string() : std::string(data, size);
}

Cell Rows::cell() {
  switch (sqlite3_column_type(statement_.get(), column_)) {
    case SQLITE_NULL:
      ++column_;
      return {};
    case SQLITE_INTEGER:
      return integer();
    case SQLITE_FLOAT:
      return real();
    default:
      return text();
  }
}

void Rows::bind(const std::vector<Cell>& values) {
  for (const Cell& value : values) std::visit([&](const auto& plain) { bind(plain); }, value);
}

void Rows::bind_integer(int64_t value) {
  connection_->check(sqlite3_bind_int64(statement_.get(), ++bound_, value));
}

void Rows::bind(double value) {
  connection_->check(sqlite3_bind_double(statement_.get(), ++bound_, value));
}

void Rows::bind(std::string_view value) {
  connection_->check(sqlite3_bind_text64(statement_.get(), ++bound_, never_null(value), value.size(),
                                         SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Rows::bind(Bytes value) {
  connection_->check(sqlite3_bind_blob64(statement_.get(), ++bound_, never_null(value.data),
                                         value.data.size(), SQLITE_TRANSIENT));
}

Connection::Connection(const std::filesystem::path& file, Access access)
    : file_(file), handle_(nullptr, sqlite3_close_v2) {
  const int mode =
      access == Access::write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  // Counting its memory would make all connections share a lock, at every allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* opened = nullptr;
  std::string uri = "file:";
  for (const unsigned char letter : file.string()) uri += std::format("%{:02x}", letter);
  if (access == Access::snapshot) uri += "?immutable=1";
  const int result =
      sqlite3_open_v2(uri.c_str(), &opened, mode | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  check(result);
  sqlite3_busy_timeout(opened, busy_timeout_ms);
  // Or a statement is compiled again for each new set of values.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_QPSG, 1, nullptr);
}

void Connection::check(int result) const {
  if (result == SQLITE_OK) return;
  std::string message = concat("database ", file_.string(), ": ", sqlite3_errmsg(handle_.get()));
  const int system_error = sqlite3_system_errno(handle_.get());
  if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) && system_error != 0) {
    message += concat(" (", std::strerror(system_error), ")");
  }
  if (result == SQLITE_NOTADB || result == SQLITE_CANTOPEN) throw InputError("--db: " + message);
  throw Error(message);
}

sqlite3_stmt* Connection::prepared(const std::string& sql) {
  auto found = statements_.find(sql);
  if (found == statements_.end()) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v3(handle_.get(), sql.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
    found = statements_.try_emplace(sql, statement, sqlite3_finalize).first;
  }
  return found->second.get();
}

void Connection::run_script(const std::string& sql) {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

bool Connection::changed() const {
  return sqlite3_changes(handle_.get()) > 0;
}

int64_t Connection::last_row_id() const {
  return sqlite3_last_insert_rowid(handle_.get());
}

void Connection::roll_back() {
  // Fails harmlessly where SQLite has rolled back already, as it does on a full disk.
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace tunerd::db
