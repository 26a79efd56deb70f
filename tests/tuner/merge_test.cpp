#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "db/dumped_tables.h"
#include "db/jobs.h"
#include "db/libraries.h"
#include "db/marks.h"
#include "db/records.h"
#include "db/schema.h"
#include "db/trials.h"
#include "tests/tuner/exchange_rig.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;
using db::Connection;
using Lines = std::vector<std::string>;

std::string replaced(std::string text, const std::string& old, const std::string& fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

// As they were before an import marked them.
Lines unmarked(Lines lines) {
  for (std::string& line : lines) {
    const size_t mark = line.find(R"("imported_at":")");
    if (mark == std::string::npos) continue;
    line = replaced(replaced(line, line.substr(mark, 36), R"("imported_at":null)"), R"("source":"imported")",
                    R"("source":"measured")");
  }
  return lines;
}

TEST_CASE("each table is dumped, or is known not to be") {
  Store store;
  Lines undumped;
  store.database.read([&](Connection& reader) {
    for (db::Rows rows = reader.query("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name");
         rows.next();)
      undumped.push_back(rows.text());
  });
  for (const db::DumpedTable& table : db::dumped_tables()) std::erase(undumped, table.name);
  CHECK(undumped == Lines{"kernel_data", "log_lines", "log_workloads", "tasks", "tokens"});
}

TEST_CASE("a dump, imported and dumped again, has lost nothing") {
  Tuned source;
  source.add_every_kind();
  source.run("UPDATE jobs SET state = 'done'");
  const Lines dump = source.dump();
  REQUIRE(dump.size() == 13);
  CHECK(source.import(dump) == "0 imported, 13 duplicates");
  CHECK(source.dump() == dump);

  Store copy;
  CHECK(copy.import(dump) == "13 imported, 0 duplicates");
  CHECK(copy.has_admitted_kernels);
  CHECK(copy.import(dump) == "0 imported, 13 duplicates");
  CHECK(unmarked(copy.dump()) == dump);
  CHECK(source.import(copy.dump()) == "0 imported, 13 duplicates");
  Store third;
  third.import(copy.dump());
  CHECK(third.dump() == copy.dump());

  copy.database.write([&](Connection& writer) {
    const db::StoredRecord pinned = db::best_record(writer, 1).value();
    CHECK(pinned.record.config() == config_of(1));
    CHECK_FALSE(pinned.record.imported_at().empty());
    CHECK(db::load_artifact(writer, pinned.id).binary() == concat('\0', "\xFF code 1"));
    CHECK(pinned.record.default_time_ms() == 7);
    CHECK(join(db::default_timing(writer, pinned.id).samples_ms(), " ") == "6.5 7 7.25");
    CHECK_FALSE(db::load_job(writer, 1).job.imported_at().empty());
    CHECK_FALSE(db::TrialCursor().next_page(writer).at(0).imported_at().empty());
    // The later finals chose it over the one that had been faster before.
    db::unpin(writer, 1);
    CHECK(db::best_record(writer, 1)->record.config() == config_of(4));
  });
}

TEST_CASE("of a record measured here and an imported one, the faster is served, unless one is pinned") {
  const auto served_after = [](double time_ms, bool confirmed, bool is_pinned_here) {
    Tuned here;
    here.add_record(1, 2);
    if (is_pinned_here) here.pin(1);
    Tuned there;
    there.add_record(2, 0.1);
    there.add_record(3, time_ms, confirmed);
    if (!confirmed) there.run("DELETE FROM records WHERE confirmed");
    here.import(there.dump());
    return here.served().config();
  };
  CHECK(served_after(1, true, false) == config_of(3));
  CHECK(served_after(2, true, false) == config_of(1));
  CHECK(served_after(3, true, false) == config_of(1));
  CHECK(served_after(1, false, false) == config_of(1));
  CHECK(served_after(1, true, true) == config_of(1));
}

TEST_CASE("an imported pin or ban gives way to what was decided here") {
  Tuned here;
  here.add_record(1, 1);
  Tuned there;
  there.add_record(2, 2);
  there.pin(2);
  CHECK_THAT(here.import(there.dump()), ContainsSubstring("3: it would displace a faster record"));
  here.pin(1);
  there.ban(1);
  CHECK(here.import(there.dump()) ==
        "0 imported, 2 duplicates; 2: it bans the config of a record that is pinned here; "
        "4: another record of its workload is pinned here");
  CHECK(here.served().config() == config_of(1));
  here.run("DELETE FROM pins");
  CHECK(here.import(there.dump()) == "2 imported, 2 duplicates");
  CHECK(here.served().pinned());
  CHECK(here.served().config() == config_of(2));
}

TEST_CASE("an imported job is never resumed, and follows later dumps") {
  Tuned there;
  there.add_trial(1, 1);
  Tuned here;
  here.add_trial(1, 1);
  CHECK(here.import(there.dump()) == "2 imported, 0 duplicates");
  const auto imported = [&] {
    return here.database.read([](Connection& reader) { return db::load_job(reader, 2).job; });
  };
  CHECK(imported().state() == "interrupted");
  here.database.read([&](Connection& reader) {
    CHECK(db::unfinished_jobs(reader, "command") == std::vector{here.job});
    CHECK(db::fastest_configs(reader, {here.task, 1}, 8).size() == 1);
  });
  there.add_trial(2, 2);
  const Lines earlier = there.dump();
  there.run("UPDATE jobs SET state = 'done'");
  CHECK(here.import(there.dump()) == "2 imported, 1 duplicates");
  CHECK(here.import(earlier) == "0 imported, 3 duplicates");
  CHECK(imported().state() == "done");
  CHECK(imported().trials() == 2);
}

TEST_CASE("two copies of a database that each went on with a job are merged") {
  Tuned here;
  here.add_trial(1, 1);
  here.add_trial(2, 2);
  Lines fork = here.dump();
  fork[2] = replaced(fork[2], config_of(2), config_of(3));
  CHECK_THAT(here.import(fork), EndsWith("3: its job is running here; import it again once that has ended"));
  here.run("UPDATE jobs SET state = 'done'");
  CHECK(here.import(fork) == "1 imported, 2 duplicates");
  CHECK(here.import(fork) == "0 imported, 3 duplicates");
  CHECK_THAT(here.dump().back(), ContainsSubstring(R"("index":3,)") && ContainsSubstring(config_of(3)));
}

TEST_CASE("a damaged line of a dump is skipped with its reason") {
  Tuned source;
  source.add_trial(1, 1);
  source.add_record(1, 2);
  const Lines dump = source.dump();
  Store store;
  CHECK_THAT(store.import({dump[1]}), EndsWith("the line of its job has not been imported"));
  store.import({dump[0]});
  const std::vector<std::tuple<size_t, std::string, std::string, std::string>> faults{
      {0, R"("spec":")", R"("spec":"////)", "spec is damaged"},
      {0, R"("running")", R"("asleep")", "its state"},
      {0, R"("cause":"")", R"("cause":"/w==")", "its cause is damaged"},
      {0, R"("deterministic":false)", R"("deterministic":2)", "its deterministic is neither true nor false"},
      {1, R"("tunerd":1)", R"("tunerd":2)", "version 2"},
      {1, R"("trial")", R"("dream")", "kind 'dream'"},
      {1, R"("worker")", R"("work) VALUES (1); --")", "newer tunerd"},
      {1, R"("worker":"",)", "", "it has no worker"},
      {1, R"("registers":0)", R"("registers":"0")", "registers is not of the type INTEGER"},
      {1, R"("ok")", R"("fine")", "its status"},
      {1, config_of(1), "[1]", "its config"},
      {1, "sm_75", "sm_1", "sm_1"},
      {2, R"("time_ms":2.0)", R"("time_ms":NaN)", "finite"},
      {2, R"("time_ms":2.0)", R"("time_ms":0)", "positive"},
      {2, "[6.5,", "[-6.5,", "its default_samples_ms is not a list of times"},
      {2, R"("cuda")", R"("emulated")", "emulated"},
      {2, R"("artifact":")", R"("artifact":"GgEx)", "SHA-256"},
  };
  for (const auto& [line, old, fresh, reason] : faults)
    CHECK_THAT(store.import({replaced(dump[line], old, fresh)}),
               StartsWith("0 imported, 0 duplicates; 1: ") && ContainsSubstring(reason));
  CHECK(store.dump().size() == 1);
  CHECK(store.import({replaced(dump[2], R"(,"default_samples_ms":[6.5,7,7.25])", "")}) ==
        "1 imported, 0 duplicates");
}

TEST_CASE("the jobs of an older file get names that are the same in every copy of it") {
  const TemporaryFolder folder;
  {
    Connection old(folder / "old.db", Connection::Access::write);
    db::migrate(old, 4);
    old.run_script(
        "INSERT INTO jobs (command, request_id, state, spec) VALUES ('', '', 'done', x''), ('', '', 'done', "
        "x'')");
  }
  std::filesystem::copy(folder / "old.db", folder / "copy.db");
  const auto names_in = [&](const char* file) {
    return db::Database(folder / file).read([](Connection& reader) {
      Lines names;
      for (db::Rows rows = reader.query("SELECT uid FROM jobs"); rows.next();) names.push_back(rows.text());
      return names;
    });
  };
  const Lines names = names_in("old.db");
  CHECK(names.at(0) != names.at(1));
  CHECK(names == names_in("copy.db"));
}

}  // namespace
}  // namespace tunerd::testing
