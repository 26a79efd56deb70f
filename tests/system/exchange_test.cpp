// import, dump and --from-log, through the real programs.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/formats/made_up_log.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

const Words dense{"--task", "dense", "--shape", "m=4,n=16,k=8", "--provider", "own"};

std::string file_with(const Site& site, const std::string& name, const std::string& text) {
  write_file(site.path(name), text);
  return site.path(name);
}

TEST_CASE("import accounts for every line and file, and a bad file stops no other") {
  const Site site;
  const std::string line = MadeUpLine().text();
  const std::string ansor = file_with(site, "ansor.json", ansor_line + '\n');
  const Outcome refused = site.tune({"import", ansor});
  CHECK(refused.code == 2);
  CHECK_THAT(refused.err, ContainsSubstring("Ansor"));
  CHECK_FALSE(std::filesystem::exists(site.db()));

  const std::string log = file_with(
      site, "a \"b\".log", "\xEF\xBB\xBF# note\r\n" + line + "\r\n\r\n" + line + "\r\n" + line.substr(0, 90));
  const Outcome outcome = site.tune({"import", ansor, site.path("absent"), log, site.path(""), "--json"});
  CHECK(outcome.code == 2);
  Json result = outcome.json();
  CHECK(result["refused"].size() == 3);
  CHECK(result["refused"][1]["reason"] == "No such file or directory");
  result.erase("refused");
  CHECK(result == Json{{"imported", 1},
                       {"duplicates", 1},
                       {"ignored", 2},
                       {"skipped", {{{"line", 5}, {"reason", "it is cut short"}, {"file", log}}}}});
  const Outcome again = site.tune({"import", log});
  CHECK(again.code == 0);
  CHECK_THAT(again.out, ContainsSubstring("0 imported, 2 duplicates, 1 skipped"));
  CHECK_THAT(again.err, ContainsSubstring(".log:5: skipped: it is cut short"));

  CHECK(site.tune(Words{"best", "--target", "cuda:sm_75", "--nearest"} + dense).code == 3);
  CHECK(site.ask({"trials"}).out.empty());
  CHECK(site.ask({"dump", "--format", "autotvm"}).out == line + '\n');
  CHECK(site.ask({"dump", "--format", "csv", "--out", site.path("all.csv")}).json()["entries"] == 1);
  for (const Words& flags : {Words{"--format", "xml"}, {"--out", site.db()}, {"--format", "csv", "--json"}})
    CHECK(site.tune(Words{"dump"} + flags).code == 2);
}

TEST_CASE("a log's workloads are listed and tuned beside its times, and the rest with a reason") {
  const Site site;
  std::string text;
  for (const MadeUpLine& line : {MadeUpLine{},
                                 {.task = "dense_large_batch.gpu", .costs = "[0.001]"},
                                 {.target = "rocm", .error_no = 1},
                                 {.task = "softmax.cuda"}})
    text += line.text() + '\n';
  const Words tasks{"tasks", "--from-log", file_with(site, "a.log", text + "{")};
  const Json found = site.ask(tasks + Words{"--dtype", "f16"}).json();
  REQUIRE(found["tasks"].size() == 1);
  CHECK(found["tasks"][0]["shape"] == "m=4,n=16,k=8,batch=1");
  CHECK(found["tasks"][0]["dtype"] == "f16");
  const Json& logged = found["tasks"][0]["log"];
  CHECK(logged[0] == Json{{"source", "autotvm"},
                          {"target", MadeUpLine().target},
                          {"task", "dense_large_batch.gpu"},
                          {"time_ms", 1},
                          {"trials", 2},
                          {"differs", "its type is f32"}});
  CHECK(logged[1]["time_ms"].is_null());
  CHECK(found["skipped"][0]["op"] == "softmax.cuda");
  CHECK(found["skipped"][1]["node"] == "line 5");
  CHECK_THAT(site.tune(tasks).out, ContainsSubstring("the log's: 1 ms after 2 trials, on its target 'cuda "));
  const Words search{"--from-log", site.path("a.log"), "--trials", "1", "--target",
                     "cpu",        "--provider",       "own"};
  const Json tuned = site.ask(search).json()["tasks"][0];
  CHECK(tuned["best"]["source"] == "measured");
  CHECK(tuned["log"][0]["time_ms"] == 1);
  CHECK_THAT(site.tune(search).out, ContainsSubstring("1 [1], - [2]") && ContainsSubstring("[2] rocm"));
  CHECK(site.tune(tasks + Words{"--task", "dense"}).code == 2);
  CHECK_THAT(site.tune({"tasks", "--from-log", file_with(site, "b", ansor_line)}).err,
             ContainsSubstring("Ansor"));
}

TEST_CASE("an import that is killed, or whose daemon is, ends with every line once") {
  constexpr int64_t lines = 20'000;
  Site site;
  std::string text;
  for (int64_t number = 0; number < lines; ++number) text += MadeUpLine{.index = number}.text() + '\n';
  const Words import{"import", file_with(site, "long.log", text), "--json"};
  auto daemon = site.start_daemon();
  const auto bytes = [&] {
    return std::filesystem::file_size(site.db()) + std::filesystem::file_size(site.db() + "-wal");
  };
  // Returns once it has stored a batch more, or has ended.
  const auto start_import = [&] {
    const uintmax_t before = bytes();
    auto running = site.start_tune(import);
    while (bytes() < before + (2 << 20) && !running->has_ended()) usleep(1000);
    return running;
  };
  start_import()->signal(SIGKILL);
  const auto repeated = start_import();
  daemon->signal(SIGKILL);
  daemon->wait();
  daemon = site.start_daemon();
  const Json result = repeated->wait().json();
  CHECK(result["duplicates"] > 0);
  CHECK(result["imported"].get<int64_t>() + result["duplicates"].get<int64_t>() == lines);
  CHECK(site.ask({"dump", "--out", site.path("dump")}).json()["entries"] == lines);
}

TEST_CASE("stores of sm_75 and sm_86, merged, keep their devices apart") {
  const Site merged;
  std::map<std::string, Json> records;
  for (const std::string architecture : {"sm_75", "sm_86"}) {
    Site site;
    site.use_stand_in_gpu();
    site.environment.push_back("TUNERD_STAND_IN_ARCHITECTURE=" + architecture);
    records[architecture] = site.ask(dense + Words{"--trials", "1"}).json()["best"];
    site.ask({"dump", "--out", merged.path(architecture)});
  }
  const Words import{"import", merged.path("sm_75"), merged.path("sm_86")};
  const Json first = merged.ask(import).json();
  CHECK(first["skipped"].empty());
  CHECK(merged.ask(import).json()["duplicates"] == first["imported"]);
  for (auto& [architecture, measured] : records) {
    Json served = merged.ask(Words{"best", "--target", "cuda:" + architecture} + dense).json();
    CHECK(measured["source"] == "measured");
    CHECK(served["source"] == "imported");
    for (const char* key : {"architecture", "device", "config", "time_ms", "measured_at", "compiler"})
      CHECK(served[key] == measured[key]);
  }
  CHECK(merged.tune(Words{"best", "--target", "cuda:sm_90"} + dense).code == 3);
  CHECK(merged.tune(Words{"best", "--target", "cuda"} + dense).code == 2);
  CHECK(merged.ask({"jobs"}).lines().size() == 2);
}

TEST_CASE("an imported record exports the same library, and its trials are not repeated") {
  const Words workload = dense + Words{"--target", "cpu"};
  const Site there;
  there.ask(workload + Words{"--trials", "2"});
  const Site here;
  here.ask({"import", file_with(here, "dump", there.ask({"dump"}).out)});
  for (const Site* site : {&there, &here})
    site->ask(Words{"export", "--name", "layer", "--out", site->path("out")} + workload);
  CHECK((read_file(here.path("out/liblayer.so")) == read_file(there.path("out/liblayer.so"))));
  CHECK_THAT(here.tune(Words{"best"} + workload).out, ContainsSubstring("imported"));

  CHECK(here.ask(workload + Words{"--trials", "1"}).json()["best"]["source"] == "measured");
  const std::vector<Json> trials = here.ask({"trials"}).lines();
  REQUIRE(trials.size() == 3);
  CHECK(trials[0]["source"] == "imported");
  CHECK(trials[2]["source"] == "measured");
  CHECK((trials[2]["config"] != trials[0]["config"] && trials[2]["config"] != trials[1]["config"]));
}

TEST_CASE("a dump needs the role read, a log tune, and our own results admin") {
  Site site;
  REQUIRE(site.start("tune", {"setup", "--out", site.path("pool")})->wait().code == 0);
  for (const std::string role : {"read", "tune"})
    file_with(site, "pool/" + role + ".token", site.tune({"token", "create", role, "--role", role}).out);
  const auto daemon = site.start_daemon({"--settings", site.path("pool/tunerd.conf")});
  const auto as = [&](const std::string& role, const Words& command) {
    return site.tune(command + Words{"--tls-ca", site.path("pool/ca.pem"), "--token-file",
                                     site.path("pool/" + role + ".token")});
  };
  const std::string log = file_with(site, "a.log", MadeUpLine().text());
  CHECK_THAT(as("read", {"import", log}).err, ContainsSubstring("needs the role tune"));
  CHECK(as("tune", {"import", log}).code == 0);
  CHECK_THAT(as("worker", {"dump"}).err, ContainsSubstring("needs the role read"));
  REQUIRE(as("tune", dense + Words{"--detach"}).code == 0);
  const Outcome dump = as("read", {"dump"});
  REQUIRE(dump.lines().size() == 2);
  const Words import{"import", file_with(site, "dump", dump.out), "--json"};
  const Outcome refused = as("tune", import);
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, ContainsSubstring("kernels that runners will load") &&
                              ContainsSubstring("needs the role admin"));
  CHECK(as("admin", import).json()["duplicates"] == 2);
}

}  // namespace
}  // namespace tunerd::testing
