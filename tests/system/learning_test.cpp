#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Words job(const std::string& task, const std::string& shape, int trials) {
  return {"--task", task,         "--shape", shape,      "--target",
          "cpu",    "--provider", "own",     "--trials", concat(trials)};
}

TEST_CASE("a convolution, a depthwise one and a dense product learn from each other in turn") {
  const Site site;
  const Words workloads[] = {job("conv2d", "c=8,h=6,w=6,k=16,r=3,s=3", 14),
                             job("conv2d", "c=8,h=6,w=6,k=8,r=3,s=3,groups=8", 14),
                             job("dense", "m=9,n=40,k=32", 14)};
  size_t earlier = 0;
  for (const Words& workload : workloads) {
    const Outcome outcome = site.ask(workload);
    CHECK(outcome.json()["valid"] == 14);
    CHECK(outcome.json()["learned_from"].size() == earlier++);
    CHECK_THAT(outcome.err, !ContainsSubstring("cost model failed") && !ContainsSubstring("cannot learn"));
  }
  CHECK_THAT(site.ask({"jobs"}).lines().back()["learned_from"][0], ContainsSubstring("--task conv2d"));
  CHECK(site.ask(job("dense", "m=9,n=40,k=64", 2) + Words{"--no-transfer"}).json()["learned_from"].empty());
}

TEST_CASE("a similar shape's fastest config is among the first trials") {
  const Site site;
  site.ask(job("dense", "m=16,n=64,k=64", 16));
  const std::vector<Json> first = site.ask({"trials"}).lines();
  const Json fastest =
      std::ranges::min(first, {}, [](const Json& trial) { return trial["time_ms"].get<double>(); })["config"];
  const Json second = site.ask(job("dense", "batch=2,m=16,n=64,k=64", 8)).json();
  const std::vector<Json> trials = site.ask({"trials", "--job", second["job"].dump()}).lines();
  CHECK(std::ranges::any_of(trials, [&](const Json& trial) { return trial["config"] == fastest; }));
}

TEST_CASE("a near shape is a better teacher than the same shape in another cache mode") {
  const Site site;
  site.ask(job("dense", "m=16,n=64,k=72", 5));
  site.ask(job("dense", "m=16,n=64,k=64", 5) + Words{"--cache", "cold"});
  CHECK_THAT(site.ask(job("dense", "m=16,n=64,k=64", 2)).json()["learned_from"][0],
             ContainsSubstring("k=72"));
}

TEST_CASE("a time budget is read as people type it") {
  const Site site;
  const Words flags = job("dense", "m=1,n=1,k=3", 1);
  for (const char* typed : {"1h30m", "20 Minutes", "1hr 5sec"})
    CHECK(site.tune(flags + Words{"--time-budget", typed}).code == 0);
  for (const char* typed : {"1h30", "0:20:00", "m"}) {
    const Outcome refused = site.tune(flags + Words{"--time-budget", typed});
    CHECK(refused.code == 2);
    CHECK_THAT(refused.err, ContainsSubstring(concat("--time-budget ", typed, ": expected")));
  }
  const Outcome spent = site.ask(job("dense", "m=16,n=64,k=64", 100) + Words{"--time-budget", "0.001s 1ms"});
  CHECK(spent.json()["reason"] == "the time budget of 0.002 s is spent");
}

TEST_CASE("with no --trials, a job goes on until it converges or its space ends") {
  const Site site;
  const Outcome outcome = site.ask({"--task", "dense", "--shape", "m=1,n=1,k=3", "--target", "cpu"});
  CHECK_THAT(outcome.err, ContainsSubstring("until it converges"));
  CHECK(outcome.json()["state"] == "done");
  CHECK(outcome.json()["converged_at"].is_null());
}

TEST_CASE("a replay is labelled, repeats with its seed, and stores nothing") {
  const Site site;
  std::string table = "a;b;time_ms\n";
  for (int a = 1; a <= 20; ++a) {
    for (int b = 1; b <= 20; ++b)
      table += concat(a, ';', b, ';', 1 + std::abs(a - 13) + std::abs(a - 2 * b + 1), '\n');
  }
  write_file(site.path("space.csv"), table);
  const Words replay{"replay", site.path("space.csv"), "--trials", "60", "--seeds", "2"};
  const Outcome outcome = site.ask(replay);
  CHECK(outcome.json()["replayed"] == true);
  CHECK(outcome.json()["score"]["50"] == 1);
  CHECK(outcome.json()["curve"].size() == 60);
  CHECK(site.ask(replay).out == outcome.out);
  CHECK(site.ask(replay + Words{"--seed", "5"}).out != outcome.out);
  CHECK(site.ask(replay + Words{"--warm-start", site.path("space.csv"), "--warm-trials", "60"})
            .json()["curve"][0] == 1);
  CHECK_THAT(site.tune(replay).out, ContainsSubstring("Replayed, not measured"));
  CHECK_FALSE(std::filesystem::exists(site.db()));

  const Outcome missing = site.tune({"replay", site.path("missing.csv")});
  CHECK(missing.code == 2);
  CHECK_THAT(missing.err, ContainsSubstring("missing.csv: No such file"));
}

}  // namespace
}  // namespace tunerd::testing
