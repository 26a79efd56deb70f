#include "db/database.h"

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <deque>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "db/file_system.h"
#include "db/jobs.h"
#include "db/libraries.h"
#include "db/records.h"
#include "db/schema.h"
#include "db/trials.h"
#include "tests/support/fork.h"

namespace tunerd::db {
namespace {

using Catch::Matchers::ContainsSubstring;

pb::Trial trial_of(int64_t job, int64_t index, const std::string& config, double time_ms) {
  pb::Trial trial;
  trial.set_job(job);
  trial.set_index(index);
  trial.set_config(config);
  if (time_ms > 0) trial.mutable_timing()->set_time_ms(time_ms);
  return trial;
}

pb::Trial failed(pb::Trial trial, const char* kind, const char* blame, const std::string& log = {}) {
  trial.mutable_failure()->set_kind(kind);
  trial.mutable_failure()->set_blame(blame);
  trial.mutable_failure()->set_log(log);
  return trial;
}

int64_t task_on(Connection& writer, const std::string& model, const std::string& cache = "warm") {
  pb::Device device;
  device.set_model(model);
  return find_or_add_task(writer, {.cache = cache}, device, 1e6);
}

// A database with one task and one job.
struct Store {
  Store() {
    database.write([&](Connection& writer) {
      series.task = task_on(writer, "A");
      job = add_job(writer, {}, "command");
    });
  }

  bool add(const pb::Trial& trial) {
    bool added = false;
    database.write([&](Connection& writer) { added = add_trial(writer, series, trial); });
    return added;
  }

  void keep(const std::string& config, bool confirmed) {
    pb::Record record;
    record.set_job(job);
    record.set_config(config);
    record.set_confirmed(confirmed);
    record.mutable_timing()->set_time_ms(1);
    pb::Artifact artifact;
    artifact.set_binary(config + std::string(100, '\0'));
    database.write([&](Connection& writer) { add_record(writer, series.task, record, artifact); });
  }

  StoredRecord best() {
    return database.read([&](Connection& reader) { return best_record(reader, series.task); }).value();
  }

  std::string text(const std::string& sql) {
    return database.read([&](Connection& reader) {
      Rows row = reader.query(sql);
      return row.next() ? row.text() : "";
    });
  }

  TemporaryFolder folder;
  Database database{folder / "records.db"};
  Series series;
  int64_t job = 0;
};

TEST_CASE("a new database is in WAL mode, and can be opened again") {
  Store store;
  CHECK(store.text("PRAGMA journal_mode") == "wal");
  CHECK(store.text("PRAGMA user_version") == "10");
  CHECK(Database(store.folder / "records.db").read(all_jobs) == std::vector{store.job});
}

TEST_CASE("a file of the first schema opens whole") {
  const TemporaryFolder folder;
  {
    Connection old(folder / "records.db", Connection::Access::write);
    migrate(old, 1);
    old.run_script(
        "INSERT INTO tasks VALUES (1, 'dense', '', 'f32', '', 0, 'warm', 'm=1', '', 'cpu', 'avx2', 'A', 1e6);"
        "INSERT INTO jobs (id, command, request_id, state, spec) VALUES (1, '', '', 'done', x'');"
        "INSERT INTO trials VALUES (1, 1, 1, 1, 1, 'a', 'ok', 1, 2, 0, 1, 0, 0, 0, '', '[2]', '', '', '', "
        "'', '');"
        "INSERT INTO records VALUES (1, 1, 1, 1, 1, 'a', 2, 0, '[2]', 3, 1, '', '', '', '', x'')");
  }
  Database database(folder / "records.db");
  WorkloadKey key{.cache = "warm"};
  key.workload.set_task("dense");
  key.workload.set_dtype("f32");
  key.workload.set_shape("m=1");
  key.workload.set_threads(1);
  database.write([&](Connection& writer) {
    const TunedTask task = tuned_tasks(writer, key, false).at(0);
    const pb::Record record = best_record(writer, task.id).value().record;
    CHECK(record.config() == "a");
    CHECK(best_record(writer, task.id, true).value().record.provider().empty());
    CHECK(fastest_configs(writer, {task.id, 1}, 8) == std::vector<std::string>{"a"});
    CHECK(load_job(writer, 1).job.learned_from().empty());
    CHECK(record.timing().numerical_error() < 0);
    CHECK(TrialCursor().next_page(writer).at(0).timing().time_ms() == 2);
    CHECK(find_or_add_task(writer, key, task.device, 1e6) == 1);
    key.workload.set_threads(2);
    CHECK(find_or_add_task(writer, key, task.device, 1e6) == 2);
    key.workload.set_direct(true);
    CHECK(find_or_add_task(writer, key, task.device, 1e6) == 3);
  });
}

TEST_CASE("what the libraries said to a job outlives the migration to jobs of many tasks") {
  const TemporaryFolder folder;
  {
    Connection old(folder / "records.db", Connection::Access::write);
    migrate(old, 4);
    old.run_script(
        "INSERT INTO tasks VALUES (7, 'dense', '', 'f32', '', 0, 'warm', 'm=1', '', 'cpu', 'avx2', 'A', 1e6, "
        "0, 1);"
        "INSERT INTO jobs (id, command, request_id, state, task, spec) VALUES (1, '', '', 'done', 7, x'');"
        "INSERT INTO job_libraries VALUES (1, 'onednn', 'oneDNN 3', '', 'too odd', '')");
  }
  Database(folder / "records.db").read([](Connection& reader) {
    CHECK(job_libraries(reader, 1, 7).at(0).refusal() == "too odd");
  });
}

TEST_CASE("an older file that may not be changed is read as it is") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder / "records.db";
  {
    Connection old(file, Connection::Access::write);
    migrate(old, 1);
    old.run_script("INSERT INTO jobs (id, command, request_id, state, spec) VALUES (7, '', '', 'done', x'')");
  }
  const std::string before = read_file(file);
  std::filesystem::permissions(folder.path(), std::filesystem::perms(0755));
  std::filesystem::permissions(file, std::filesystem::perms(0444));
  testing::Fork child([&] {
    // Root may write anywhere.
    if (geteuid() == 0 && setuid(65534) != 0) return 2;
    const bool whole = Database(file).read([](Connection& reader) {
      return all_jobs(reader) == std::vector<int64_t>{7} && !best_record(reader, 1);
    });
    return whole ? 0 : 1;
  });
  const int status = child.wait();
  if (WIFEXITED(status) && WEXITSTATUS(status) == 2) SKIP("root cannot give up its privileges here");
  CHECK(status == 0);
  CHECK((read_file(file) == before));
}

TEST_CASE("a foreign or a newer file is refused and left as it was") {
  const TemporaryFolder folder;
  write_file(folder / "text", std::string(2000, 'x'));
  Connection(folder / "foreign", Connection::Access::write).run_script("CREATE TABLE other (x)");
  Database(folder / "newer").write([](Connection& writer) { writer.run_script("PRAGMA user_version = 99"); });
  for (const auto& [name, reason] :
       {std::pair{"text", "not a database"}, {"foreign", "another program"}, {"newer", "newer tunerd"}}) {
    const std::string before = read_file(folder / name);
    CHECK_THROWS_AS(Database(folder / name), InputError);
    CHECK_THROWS_WITH(Database(folder / name), ContainsSubstring(reason));
    CHECK((read_file(folder / name) == before));
  }
  CHECK_THROWS_WITH(Database(folder.path()), ContainsSubstring("not a file"));
}

TEST_CASE("16 processes set up and write one fresh file at once") {
  constexpr int processes = 16;
  constexpr int rounds = 4;
  const TemporaryFolder folder;
  const auto add_jobs = [&] {
    // Opened anew each time, since the last to close a database folds its log in.
    try {
      for (int round = 0; round < rounds; ++round) {
        Database database(folder / "records.db");
        database.write([](Connection& writer) { add_job(writer, {}, concat(all_jobs(writer).size())); });
        ensure(!database.read(all_jobs).empty(), "a job is missing");
      }
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      return 1;
    }
    return 0;
  };
  std::deque<testing::Fork> children;
  for (int i = 0; i < processes; ++i) children.emplace_back(add_jobs);
  for (testing::Fork& child : children) CHECK(child.wait() == 0);
  const auto distinct = [](Connection& reader) {
    return reader.integer("SELECT count(DISTINCT command) FROM jobs");
  };
  CHECK(Database(folder / "records.db").read(distinct) == processes * rounds);
}

TEST_CASE("a job has one claimant, by any name of the file") {
  const Store store;
  std::filesystem::create_symlink(store.folder / "records.db", store.folder / "link");
  const Database other(store.folder / "link");
  auto claim = store.database.claim(1);
  REQUIRE(claim);
  CHECK(other.is_claimed(1));
  CHECK_FALSE(other.claim(1));
  CHECK(other.claim(2));
  claim.reset();
  CHECK(other.claim(1));
}

TEST_CASE("a config is settled once, and only by what would happen again") {
  Store store;
  CHECK(store.add(failed(trial_of(1, 1, "a", 0), "timeout", "config")));
  CHECK(store.add(failed(trial_of(1, 2, "a", 0), "infrastructure", "infrastructure")));
  CHECK(store.add(trial_of(1, 3, "a", 2)));
  CHECK_FALSE(store.add(trial_of(1, 4, "a", 1)));
  CHECK(store.add(failed(trial_of(1, 4, "b", 0), "crash", "config")));
  CHECK_FALSE(store.add(trial_of(1, 5, "b", 1)));
  CHECK_THROWS_AS(store.add(trial_of(1, 4, "c", 1)), Error);
  const pb::Job job = store.database.read([](Connection& reader) { return load_job(reader, 1).job; });
  CHECK(job.trials() == 4);
  CHECK(job.valid() == 1);
}

TEST_CASE("models and cache modes are tasks of their own") {
  Store store;
  store.database.write([&](Connection& writer) {
    CHECK(task_on(writer, "A") == store.series.task);
    CHECK(task_on(writer, "B") != store.series.task);
    CHECK(task_on(writer, "A", "cold") != store.series.task);
  });
}

TEST_CASE("the newest confirmed record is served, unless it is disqualified") {
  Store store;
  store.keep("provisional", false);
  CHECK(store.best().record.config() == "provisional");
  store.keep("first", true);
  store.keep("second", true);
  store.keep("provisional again", false);
  CHECK(store.best().record.config() == "second");
  store.database.write([&](Connection& writer) { disqualify(writer, store.series, "second", {}); });
  CHECK(store.best().record.config() == "first");
}

TEST_CASE("a stored kernel with one byte changed is never returned") {
  Store store;
  store.keep("a", true);
  const auto load = [&](Connection& reader) { return load_artifact(reader, store.best().id); };
  CHECK(store.database.read(load).binary().size() == 101);
  std::string bytes = store.text("SELECT artifact FROM records");
  bytes.back() ^= 1;
  store.database.write(
      [&](Connection& writer) { writer.execute("UPDATE records SET artifact = ?", Bytes{bytes}); });
  CHECK_THROWS_WITH(store.database.read(load), ContainsSubstring("is damaged"));
}

TEST_CASE("a write that finds the disk full changes nothing, and later ones work") {
  Store store;
  store.keep("a", true);
  // SQLite answers this limit as it does a full disk.
  const auto limit_pages = [&](const std::string& pages) {
    store.database.write([&](Connection& writer) { writer.run_script("PRAGMA max_page_count = " + pages); });
  };
  limit_pages(store.text("PRAGMA page_count"));
  const auto two_trials = [&](Connection& writer) {
    add_trial(writer, store.series, trial_of(1, 1, "small", 1));
    add_trial(writer, store.series,
              failed(trial_of(1, 2, "large", 0), "crash", "config", std::string(1 << 20, 'x')));
  };
  CHECK_THROWS_WITH(store.database.write(two_trials),
                    ContainsSubstring("records.db: database or disk is full"));
  CHECK(store.text("SELECT count(*) FROM trials") == "0");
  CHECK(store.text("PRAGMA integrity_check") == "ok");
  CHECK(store.best().record.config() == "a");

  limit_pages("100000");
  store.database.write(two_trials);
  const auto page = store.database.read([](Connection& reader) { return TrialCursor().next_page(reader); });
  CHECK(page.at(1).failure().log().size() == 1 << 20);
}

// Mounting takes privileges that a test lacks, so this gives the table that the kernel would.
TEST_CASE("a database on a network file system is refused") {
  const auto check = [](const char* file) {
    std::istringstream mounts(
        "/dev/sda1 / ext4 rw 0 0\n"
        "auto.home /home autofs rw 0 0\n"
        "files:/export /home nfs4 rw,vers=4.2 0 0\n"
        "/dev/sdb1 /home/local xfs rw 0 0\n"
        "me@host: /mnt/far\\040away fuse.sshfs rw 0 0\n");
    refuse_network_file_system(file, mounts);
  };
  CHECK_THROWS_WITH(check("/home/me/records.db"),
                    ContainsSubstring("network file system (nfs4)") && ContainsSubstring("--server"));
  CHECK_THROWS_AS(check("/mnt/far away/records.db"), InputError);
  CHECK_NOTHROW(check("/home/local/records.db"));
  CHECK_NOTHROW(check("/homely/records.db"));
}

}  // namespace
}  // namespace tunerd::db
