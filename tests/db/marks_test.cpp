#include "db/marks.h"

#include <catch2/catch_test_macros.hpp>

#include "db/database.h"
#include "db/schema.h"
#include "db/trials.h"

namespace tunerd::db {
namespace {

// A file from before there were pins and bans. Task 2 is task 1 with --direct, and task 3 is another
// device's.
struct OlderFile {
  OlderFile() {
    {
      Connection old(folder / "records.db", Connection::Access::write);
      migrate(old, 4);
      old.run_script(R"sql(
INSERT INTO tasks VALUES (1, 'dense', '', 'f32', '', 0, 'warm', 'm=1', '', 'cpu', 'avx2', 'A', 1e6, 0, 1),
  (2, 'dense', '', 'f32', '', 0, 'warm', 'm=1', '', 'cpu', 'avx2', 'A', 1e6, 1, 1),
  (3, 'dense', '', 'f32', '', 0, 'warm', 'm=1', '', 'cpu', 'avx2', 'B', 1e6, 0, 1);
INSERT INTO jobs (id, command, request_id, state, spec) VALUES (1, '', '', 'done', x'');
INSERT INTO trials VALUES (1, 1, 1, 1, 1, 'a', 'ok', 1, 2, 0, 1, 0, 0, 0, '', '[2]', '', '', '', '', '', -1, ''),
  (2, 1, 2, 1, 1, 'b', 'ok', 1, 1, 0, 1, 0, 0, 0, '', '[1]', '', '', '', '', '', -1, '');
INSERT INTO records VALUES (1, 1, 1, 1, 1, 'a', 2, 0, '[2]', 3, 1, '', '', '', '', x'', -1, '', '', 0),
  (2, 1, 1, 1, 1, 'b', 1, 0, '[1]', 3, 1, '', '', '', '', x'', -1, '', '', 0),
  (3, 2, 1, 1, 1, 'b', 1, 0, '[1]', 3, 1, '', '', '', '', x'', -1, '', '', 0),
  (4, 3, 1, 1, 1, 'b', 1, 0, '[1]', 3, 1, '', '', '', '', x'', -1, '', '', 0))sql");
    }
    database.emplace(folder / "records.db");
    const pb::Record record =
        database->read([](Connection& reader) { return best_record(reader, 1); }).value().record;
    key = {record.workload(), "", "warm"};
    device = record.device();
  }

  TemporaryFolder folder;
  std::optional<Database> database;
  WorkloadKey key;
  pb::Device device;
};

std::string served(Connection& connection, int64_t task) {
  const auto stored = best_record(connection, task);
  return stored ? stored->record.config() : "nothing";
}

void keep(Connection& writer, const std::string& config, bool confirmed) {
  pb::Record record;
  record.set_job(1);
  record.set_config(config);
  record.set_confirmed(confirmed);
  record.mutable_timing()->set_time_ms(0.1);
  add_record(writer, 1, record, {});
}

TEST_CASE("a ban holds for a workload on one device, whatever its flags and template") {
  OlderFile file;
  file.database->write([&](Connection& writer) {
    CHECK(served(writer, 1) == "b");
    pin(writer, 1, 2);
    ban(writer, file.key, file.device, "b");
    CHECK(served(writer, 1) == "a");
    CHECK(served(writer, 2) == "nothing");
    CHECK(served(writer, 3) == "b");
    CHECK(served_tasks(writer) == std::vector<int64_t>{1, 3});
    CHECK(fastest_configs(writer, {1, 1}, 8) == std::vector<std::string>{"a"});
    keep(writer, "b", true);
    CHECK(served(writer, 1) == "a");
    CHECK_FALSE(unpin(writer, 1));

    CHECK(unban(writer, file.key, file.device, "b"));
    CHECK_FALSE(unban(writer, file.key, file.device, "b"));
    CHECK(served(writer, 2) == "b");
  });
}

TEST_CASE("a pinned record outlasts later ones, but not its own failure") {
  OlderFile file;
  file.database->write([&](Connection& writer) {
    keep(writer, "provisional", false);
    pin(writer, 1, all_records(writer, 1).front().id);
    keep(writer, "faster", true);
    CHECK(served(writer, 1) == "provisional");
    CHECK(best_record(writer, 1).value().record.pinned());
    disqualify(writer, {1, 0}, "provisional", {});
    CHECK(has_failed(writer, 1, 0, "provisional"));
    CHECK(served(writer, 1) == "faster");
  });
}

}  // namespace
}  // namespace tunerd::db
