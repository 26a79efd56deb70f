// Which record is served: borrowed, stale, pinned and banned ones, and the misses that are queued.

#include "base/text.h"
#include "db/connection.h"
#include "tests/system/builds.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

const Words small = own_dense("m=12,n=40,k=24");

Json best(const Site& site, const Words& workload) {
  return site.ask(Words{"best"} + workload).json();
}

void edit(const Site& site, const std::string& sql) {
  db::Connection(site.db(), db::Connection::Access::write).run_script(sql);
}

TEST_CASE("another shape's winner is a miss, or is built again for this one and labelled") {
  const Site site;
  const Json lender = tuned(site, own_dense("m=64,n=64,k=64"));
  // Too small for the lender's tiles.
  const Words other = own_dense("m=3,n=5,k=7");
  check_miss(site.tune(Words{"best"} + other), "shape key m (64, not 3)");
  const Json borrowed = best(site, other + Words{"--nearest"});
  CHECK(borrowed["match"] == "nearest");
  CHECK(borrowed["shape"].get<std::string>().starts_with("m=3,n=5,k=7"));
  CHECK(borrowed["time_ms"].is_null());
  CHECK(borrowed["gflops"].is_null());
  CHECK(borrowed["checked"] == "compared");
  CHECK_THAT(borrowed["borrowed_from"], ContainsSubstring(lender["shape"]));
  CHECK(borrowed["config"] != lender["config"]);
  CHECK(site.ask(Words{"check", "--config", borrowed["config"].dump()} + other).json()["status"] == "ok");
  CHECK(site.tune(Words{"best"} + other).code == 3);

  site.ask(Words{"ban", "--config", borrowed["config"].dump()} + other);
  const Outcome again = site.tune(Words{"best", "--nearest", "--json"} + other);
  CHECK((again.code == 3 || again.json()["config"] != borrowed["config"]));
  site.ask(Words{"ban"} + own_dense("m=64,n=64,k=64"));
  check_miss(site.tune(Words{"best", "--nearest"} + own_dense("m=60,n=64,k=64")), "found no config");
}

TEST_CASE("two GPUs' records stay apart, and a third GPU borrows, or queues its miss") {
  Site site;
  const auto on = [](const char* architecture) {
    return small + Words{"--target", concat("cuda:", architecture)};
  };
  const Json older = tuned_on_gpu(site, "sm_75", small);
  const Json newer = tuned_on_gpu(site, "sm_90", small);
  CHECK(best(site, on("sm_75")) == older);
  CHECK(best(site, on("sm_90")) == newer);
  check_miss(site.tune(Words{"best"} + on("sm_120")), "differs in device");

  const Json borrowed = best(site, on("sm_120") + Words{"--nearest", "--queue", "--trials", "1"});
  CHECK(borrowed["architecture"] == "sm_120");
  CHECK(borrowed["checked"] == "emulated");
  CHECK_THAT(borrowed["borrowed_from"], ContainsSubstring("cuda:sm_90"));
  const Outcome with_no_gpu = site.tune({"resume"});
  CHECK(with_no_gpu.code == 1);
  CHECK_THAT(with_no_gpu.err, ContainsSubstring("Job 3 stays queued"));

  const auto daemon = site.start_daemon();
  const auto builder = site.start_builder();
  CHECK(best(site, on("sm_120") + Words{"--nearest"})["checked"] == "verified");
  site.use_stand_in_gpu();
  site.environment.emplace_back("TUNERD_STAND_IN_ARCHITECTURE=sm_120");
  const auto runner = site.start_runner({"--target", "cuda"});
  const Json job = site.ask({"watch", "3"}).json();
  CHECK(best(site, on("sm_120")) == job["best"]);
}

TEST_CASE("a miss is queued once, and tuned by `tune resume` or by a server") {
  Site site;
  const Words queueing{"best", "--queue", "--trials", "1"};
  check_miss(site.tune(queueing + small), "Queued 1 workload as job 1");
  check_miss(site.tune(queueing + small), "Already queued: job 1");
  CHECK_THAT(site.ask({"jobs"}).json()["activity"], ContainsSubstring("queued"));
  const Json job = site.ask({"resume"}).json();
  CHECK(site.ask(queueing + small).json() == job["best"]);
  CHECK(site.ask({"resume"}).out.empty());

  const auto daemon = site.start_daemon();
  const Words other = own_dense("m=2,n=3,k=4");
  check_miss(site.tune(queueing + other), "as job 2");
  check_miss(site.tune(queueing + other + Words{"--target", "cpu"}), "Already queued: job 2");
  const auto builder = site.start_builder();
  const auto runner = site.start_runner();
  CHECK(site.ask({"watch", "2"}).json()["best"]["match"] == "exact");
  CHECK(site.ask({"jobs"}).lines().size() == 2);
}

TEST_CASE("a record of another template or compiler is flagged, and measured again with no search") {
  const Site site;
  const Words sparse{"--task",     "bsr", "--shape",   "m=5",
                     "--provider", "own", "--weights", std::string(TUNERD_FIXTURES) + "/bsr.npz"};
  const Json fresh = tuned(site, small);
  tuned(site, sparse);
  CHECK(fresh["stale"] == false);
  CHECK_THAT(site.ask({"refresh", "--all"}).err, ContainsSubstring("No record is stale"));

  edit(site, "UPDATE records SET compiler = 'LLVM 3.4'");
  CHECK(best(site, small)["stale_because"] ==
        "its compiler was LLVM 3.4 and is now " + fresh["compiler"].get<std::string>());
  site.ask(Words{"refresh"} + small);
  CHECK(best(site, small)["stale"] == false);
  CHECK(best(site, sparse)["stale"] == true);

  edit(site, "UPDATE records SET template_version = 0; UPDATE trials SET template_version = 0");
  CHECK_THAT(best(site, small)["stale_because"], ContainsSubstring("its template was version 0"));
  site.ask({"refresh", "--all"});
  CHECK(best(site, sparse)["stale"] == false);
  CHECK(best(site, small)["stale"] == false);
  CHECK(best(site, small)["config"] == fresh["config"]);
  check_miss(site.tune(Words{"refresh"} + own_dense("m=12,n=40,k=25")), "shape key k");
}

TEST_CASE("a record tuned with one toolkit is stale beside another") {
  Site site;
  const Words workload = small + Words{"--target", "cuda:sm_75"};
  const Json record = tuned_on_gpu(site, "sm_75", small);
  CHECK(best(site, workload)["stale"] == false);
  const Words with_first_toolkit = site.environment;
  write_file(site.path("libnvrtc.so.99.1.2"), "");
  site.environment.push_back("TUNERD_NVRTC=" + site.path("libnvrtc.so.99.1.2"));
  const auto daemon = site.start_daemon();
  CHECK_THAT(best(site, workload)["stale_because"],
             ContainsSubstring(record["compiler"].get<std::string>() + " and is now NVRTC 99.1.2"));

  // What the builders have counts for more than what the daemon's host has.
  site.environment = with_first_toolkit;
  const auto builder = site.start_builder();
  CHECK(eventually([&] { return best(site, workload)["stale"] == false; }));
}

TEST_CASE("a pinned record is served whatever later jobs find") {
  const Site site;
  const Json winner = tuned(site, small, "3");
  const std::vector<Json> records = site.ask(Words{"records"} + small).lines();
  REQUIRE(records.size() == 3);
  CHECK(records[0]["id"] == winner["id"]);
  CHECK(records[0]["standing"] == "served");
  const Json& slowest = records[2];
  CHECK(slowest["time_ms"] >= records[1]["time_ms"]);
  CHECK(site.ask(Words{"pin", "--config", slowest["config"].dump()} + small).json()["best"]["pinned"] ==
        true);
  CHECK(tuned(site, small)["id"] == slowest["id"]);
  CHECK(site.ask(Words{"unpin"} + small).json()["best"]["job"] == 2);
  check_miss(site.tune(Words{"unpin"} + small), "nothing was pinned");
  check_miss(site.tune(Words{"pin", "999"} + small), "no record 999");
}

TEST_CASE("a banned config is not served or raced again, and the next best takes its place") {
  const Site site;
  const Json winner = tuned(site, small, "2");
  const Json next = site.ask(Words{"ban"} + small).json()["best"];
  CHECK(next["config"] != winner["config"]);
  for (const Words& flags : {Words(), {"--direct"}, {"--deterministic"}})
    CHECK(best(site, small + flags) == next);
  CHECK(site.tune(Words{"pin", winner["id"].dump()} + small).code == 2);

  tuned(site, small);
  tuned(site, small + Words{"--direct"}, "2");
  for (const Json& record : site.ask(Words{"records"} + small).lines())
    CHECK((record["config"] != winner["config"] || (record["job"] == 1 && record["standing"] == "banned")));
  CHECK(site.ask(Words{"unban"} + small).json()["banned"].empty());
  CHECK(site.ask(Words{"pin", winner["id"].dump()} + small).json()["best"]["config"] == winner["config"]);
}

}  // namespace
}  // namespace tunerd::testing
