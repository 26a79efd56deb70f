#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/onnx_models.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("a model is tuned in one job, and each task is reported beside its default and the library") {
  const Site site;
  const Words model{"--model", write_model(site.path("net.onnx"), small_network), "--target", "cpu"};
  const Outcome outcome = site.ask(model + Words{"--trials", "12"});
  const Json job = outcome.json();
  CHECK(job["trials"] == 12);
  CHECK(job["valid"] == 12);
  CHECK(job["skipped"].size() == 2);
  REQUIRE(job["tasks"].size() == 3);
  CHECK(job["tasks"][0]["count"] == 2);
  double sum = 0;
  for (const Json& task : job["tasks"]) {
    const Json& best = task["best"];
    CHECK(best["time_ms"] <= best["default_time_ms"]);
    CHECK(task["libraries"][0]["best"]["time_ms"] >= best["time_ms"]);
    const Words workload{"--task", task["task"], "--shape", task["shape"], "--epilogue", task["epilogue"]};
    CHECK(site.ask(Words{"best", "--target", "cpu"} + workload).json()["config"] == best["config"]);
    sum += task["count"].get<double>() * best["time_ms"].get<double>();
  }
  CHECK(job["kernel_sum_ms"] == sum);
  CHECK_THAT(outcome.err, ContainsSubstring("library ms") && ContainsSubstring("sum over all calls") &&
                              !ContainsSubstring("latency") && ContainsSubstring("tune export --model"));
  CHECK_THAT(site.tune({"jobs"}).out, ContainsSubstring("net.onnx, 3 tasks"));
}

TEST_CASE("a model's report labels imported times, and offers no export while a task lacks a record") {
  const Site there;
  const std::string model = write_model(there.path("net.onnx"), small_network);
  const Outcome tuned = there.ask({"--model", model, "--target", "cpu", "--trials", "2"});
  CHECK_THAT(tuned.err, !ContainsSubstring("[imported]") && !ContainsSubstring("tune export"));
  there.ask({"dump", "--out", there.path("dump")});
  const Site here;
  here.ask({"import", there.path("dump")});
  CHECK_THAT(here.tune({"watch", "1"}).out, ContainsSubstring("[imported]"));
}

TEST_CASE("a model's CUDA kernels are checked in emulation, which gives them no time") {
  const Site site;
  const Json job = site.ask({"--model", write_model(site.path("net.onnx"), small_network), "--target",
                             "emulated:sm_80", "--dtype", "f16", "--trials", "4"})
                       .json();
  CHECK(job["valid"] == 4);
  CHECK_THAT(site.tune({"watch", "1"}).out,
             ContainsSubstring("cudnn refuses 2 tasks: architecture: a library runs only on a real GPU"));
  CHECK(job["kernel_sum_ms"].is_null());
  for (const Json& task : job["tasks"]) {
    CHECK(task["valid"] >= 1);
    CHECK(task["best"].is_null());
  }
}

TEST_CASE("a model with nothing to tune is bad input") {
  const Site site;
  const Outcome outcome = site.tune(
      {"--model", write_model(site.path("plain.onnx"), "net (float[4] x) => (float[4] y) { y = Relu(x) }")});
  CHECK(outcome.code == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("plain.onnx has nothing to tune"));
}

}  // namespace
}  // namespace tunerd::testing
