#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "db/connection.h"
#include "formats/npy.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr int length = 300;

// y += a·x, in place. WRONG forgets the last element, and OVERRUN has no guard.
constexpr const char* axpy = R"(#include "twice.h"
extern "C" __global__ void axpy(float* y, const float* x, float a, int n) {
  const int i = blockIdx.x * Block + threadIdx.x;
  if (MODE == OVERRUN || i < n - (MODE == WRONG))
    y[i] += (Fused ? a * x[i] : twice(a * x[i]) / 2) * Gain;
}
)";

Json spec_with_modes(const std::string& modes) {
  Json spec = Json::parse(R"({
    "ConfigurationSpace": {
      "TuningParameters": [
        {"Name": "Block", "Type": "int", "Values": "[32, 64, 128, 2048]"},
        {"Name": "Fused", "Type": "bool", "Values": "[True, False]"},
        {"Name": "Gain", "Type": "float", "Values": "[1.0]"},
        {"Name": "MODE", "Type": "string"}],
      "Conditions": [{"Expression": "Fused or Block != 128", "Parameters": ["Fused", "Block"]}]},
    "KernelSpecification": {
      "Language": "CUDA", "KernelName": "axpy", "KernelFile": "axpy.cu", "GlobalSizeType": "CUDA",
      "GlobalSize": {"X": "(300 + Block - 1) // Block"}, "LocalSize": {"X": "Block"},
      "Arguments": [
        {"Name": "y", "Type": "float", "MemoryType": "Vector", "AccessType": "ReadWrite", "Size": 300,
         "FillType": "Constant", "FillValue": 1},
        {"Name": "x", "Type": "float", "MemoryType": "Vector", "AccessType": "ReadOnly", "Size": 300,
         "FillType": "Constant", "FillValue": 2},
        {"Name": "a", "Type": "float", "MemoryType": "Scalar", "FillValue": 3},
        {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 300}]}})");
  spec["ConfigurationSpace"]["TuningParameters"][3]["Values"] = modes;
  return spec;
}

Words write_kernel(const Site& site, const std::string& modes = "['Sound']") {
  write_file(site.path("twice.h"),
             "enum { Sound, WRONG, OVERRUN };\n__device__ float twice(float v) { return v + v; }\n");
  write_file(site.path("axpy.cu"), axpy);
  write_file(site.path("axpy.json"), spec_with_modes(modes).dump());
  return {"--kernel", site.path("axpy.json")};
}

// The values first + i·step.
std::string write_ramp(const Site& site, const std::string& name, double first, double step) {
  write_npy(site.path(name), {length}, Values::generate(DType::f32, length, [&](int64_t i) {
              return first + step * static_cast<double>(i);
            }));
  return site.path(name);
}

TEST_CASE("checking a user's kernel needs no GPU, and names the line that overruns") {
  const Site site;
  const Words kernel = write_kernel(site, "['Sound', 'WRONG', 'OVERRUN']");
  const Outcome outcome =
      site.tune(Words{"check", "--sample", "99", "--trust", "default", "--json"} + kernel);
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("using emulated") && ContainsSubstring("15 of 24 combinations") &&
                              ContainsSubstring("Fused or Block != 128"));
  REQUIRE(outcome.lines().size() == 15);
  for (const Json& line : outcome.lines()) {
    CAPTURE(line);
    const Json& mode = line["config"]["MODE"];
    CHECK(line["status"] == (mode == "Sound" ? "ok" : mode == "WRONG" ? "wrong_answer" : "crash"));
    CHECK(line["registers"] > 0);
    CHECK(line["unchecked"] == false);
    if (mode == "WRONG") CHECK_THAT(line["failure"]["message"], ContainsSubstring("y[299] is 1, expected 7"));
    if (mode == "OVERRUN") CHECK_THAT(line["failure"]["log"], ContainsSubstring("axpy.cu:5 | y[i] += "));
  }
}

TEST_CASE("the examples do what the manual says") {
  const Site site;
  const auto check = [&](const std::string& spec, const std::string& sample) {
    return site.tune({"check", "--kernel", TUNERD_EXAMPLES + spec, "--sample", sample, "--json"}).lines();
  };
  const std::vector<Json> stencils = check("/stencil/stencil.json", "3");
  CHECK(std::ranges::count(stencils, "ok", [](const Json& line) { return line["status"]; }) == 3);
  const std::vector<Json> sums = check("/reduce/reduce.json", "22");
  REQUIRE(sums.size() == 22);
  for (const Json& line : sums) {
    CAPTURE(line["config"]);
    const bool races = line["config"]["use_shuffle"] == true && line["config"]["block_size_x"] > 32;
    CHECK(line["status"] == (races ? "crash" : "ok"));
    if (races)
      CHECK_THAT(line["failure"]["log"],
                 ContainsSubstring("reduce.cu:23 |") && ContainsSubstring("reduce.cu:25 |"));
  }
}

TEST_CASE("a trusted config that fails is the task's fault") {
  const Site site;
  const Words kernel = write_kernel(site, "['Sound', 'OVERRUN']");
  const Json failure =
      site.tune(Words{"check", "--trust", R"({"MODE": "OVERRUN"})", "--json"} + kernel).json()["failure"];
  CHECK(failure["blame"] == "task");
  CHECK_THAT(failure["message"], ContainsSubstring("the trusted config fails"));
  const Outcome unknown = site.tune(Words{"check", "--trust", R"({"Block": 7})"} + kernel);
  CHECK(unknown.code == 2);
  CHECK_THAT(unknown.err, ContainsSubstring("trust") && ContainsSubstring("'7'"));
}

TEST_CASE("a hang is laid on whichever of the trusted config and the one under trial has it") {
  // The runner loads the trusted config first.
  const bool trusted_hangs = GENERATE(true, false);
  Site site;
  site.use_stand_in_gpu();
  site.environment.push_back(concat("TUNERD_STAND_IN_FAULT=hang:", trusted_hangs ? 1 : 2));
  site.environment.push_back("TUNERD_STAND_IN_MODULE_LIST=" + site.path("modules"));
  const Words flags{"check",   "--device", "Stand-in sm_75 (simulated times)",
                    "--trust", "Block=64", "--timeout",
                    "1",       "--json"};
  const Json failure = site.tune(flags + write_kernel(site)).json()["failure"];
  CHECK(failure["kind"] == "timeout");
  CHECK(failure["blame"] == (trusted_hangs ? "task" : "config"));
  CHECK(failure["message"].get<std::string>().starts_with("the trusted config fails") == trusted_hangs);
}

TEST_CASE("a user's kernel is tuned, and a reference that was given once stays in force") {
  Site site;
  site.use_stand_in_gpu();
  const Words kernel = write_kernel(site, "['Sound', 'WRONG']");
  const Outcome blind = site.ask(kernel + Words{"--trials", "2"});
  CHECK_THAT(blind.err, ContainsSubstring("UNCHECKED"));
  CHECK(blind.json()["best"]["unchecked"] == true);
  CHECK(site.ask({"trials"}).lines().at(0)["unchecked"] == true);

  const Words data{"--input", "x=" + write_ramp(site, "x.npy", 0, 1), "--reference",
                   "y=" + write_ramp(site, "y.npy", 1, 3)};
  const Json first = site.ask(kernel + data + Words{"--trials", "4"}).json();
  std::filesystem::remove(site.path("y.npy"));
  const Json second = site.ask(kernel + Words{"--trials", "99"}).json();
  CHECK(first["trials"].get<int>() + second["trials"].get<int>() == 10);
  CHECK(first["valid"].get<int>() + second["valid"].get<int>() == 5);

  const Json best = site.ask(Words{"best"} + kernel).json();
  CHECK(best["task"] == "kernel");
  CHECK(best["unchecked"] == false);
  CHECK(best["proved"] == false);
  CHECK(best["gflops"].is_null());
  CHECK(best["config"]["MODE"] == "Sound");
  CHECK(best["config"]["Fused"].is_boolean());
  CHECK(best["config"]["Gain"].is_number_float());
  CHECK(best["config"].size() == 4);
  CHECK(site.ask(Words{"check", "--config", best["config"].dump()} + kernel).json()["config"] ==
        best["config"]);
  CHECK_THAT(site.tune(Words{"best"} + kernel).out, ContainsSubstring("IR verifier does not apply"));

  site.ask(Words{"ban"} + kernel);
  CHECK(site.ask(Words{"best"} + kernel).json()["config"] != best["config"]);

  const Site elsewhere;
  write_file(elsewhere.path("dump"), site.ask({"dump"}).out);
  CHECK(elsewhere.ask({"import", elsewhere.path("dump")}).json()["skipped"].empty());
  CHECK(elsewhere.ask(Words{"best"} + kernel).json()["config"] ==
        site.ask(Words{"best"} + kernel).json()["config"]);
}

TEST_CASE("an edited include is a miss, and the old results seed its search") {
  Site site;
  site.use_stand_in_gpu();
  const Words kernel = write_kernel(site);
  site.ask(kernel + Words{"--trials", "5"});
  write_file(site.path("twice.h"), read_file(site.path("twice.h")) + "// Edited.\n");
  const Outcome miss = site.tune(Words{"best"} + kernel);
  CHECK(miss.code == 3);
  CHECK_THAT(miss.err, ContainsSubstring("edited since"));
  const Json job = site.ask(kernel + Words{"--trials", "3"}).json();
  CHECK(job["trials"] == 3);
  CHECK(job["learned_from"].size() == 1);
}

TEST_CASE("the fastest config of an imported Kernel Tuner cache is tried right after the default") {
  Site site;
  site.use_stand_in_gpu();
  const Words kernel = write_kernel(site);
  Json cache{{"device_name", "NVIDIA A100"},
             {"kernel_name", "axpy"},
             {"problem_size", 300},
             {"tune_params_keys", {"Block", "Fused"}},
             {"tune_params", {{"Block", {32, 64, 128}}, {"Fused", {true, false}}}},
             {"objective", "time"}};
  nlohmann::ordered_json file = cache;
  for (const auto& [block, fused, time_ms] :
       {std::tuple{32, true, 4.0}, {32, false, 3.0}, {64, true, 5.0}, {64, false, 0.5}, {128, true, 2.0}}) {
    file["cache"][std::to_string(block) + (fused ? ",True" : ",False")] = {
        {"Block", block}, {"Fused", fused}, {"time", time_ms}};
  }
  write_file(site.path("cache.json"), file.dump(1));
  CHECK(site.ask({"import", site.path("cache.json")}).json()["imported"] == 5);
  CHECK(site.tune(Words{"best"} + kernel).code == 3);
  const Json job = site.ask(kernel + Words{"--trials", "2"}).json();
  CHECK_THAT(job["learned_from"].dump(), ContainsSubstring("cache.json"));
  const Json second = site.ask({"trials"}).lines().at(1)["config"];
  CHECK(second["Block"] == 64);
  CHECK(second["Fused"] == false);
}

TEST_CASE("a user's kernel runs on the user's tensors") {
  const Site site;
  const Words run = Words{"run", "--target", "emulated:sm_75"} + write_kernel(site);
  site.ask(run + Words{"--input", "x=" + write_ramp(site, "x.npy", 0, 1), "--output", site.path("out.npy")});
  CHECK(read_npy(site.path("out.npy"), DType::f32).values ==
        read_npy(write_ramp(site, "y.npy", 1, 3), DType::f32).values);
  const Outcome unknown = site.tune(run + Words{"--input", "z=x.npy", "--output", site.path("out.npy")});
  CHECK(unknown.code == 2);
  CHECK_THAT(unknown.err, ContainsSubstring("y, x, a, n"));
}

TEST_CASE("flags that do not suit a user's kernel are refused by name") {
  const Site site;
  const Words kernel = write_kernel(site);
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {kernel, "tune check --kernel"},
           {kernel + Words{"--target", "cpu"}, "is CUDA"},
           {kernel + Words{"--dtype", "f16"}, "--dtype"},
           {kernel + Words{"--model", "m.onnx"}, "--kernel"},
           {Words{"best", "--nearest"} + kernel, "--nearest"},
           {{"--task", "dense", "--trust", "default"}, "needs --kernel"},
           {{"best", "--task", "kernel"}, "--kernel SPEC.json"}}) {
    CAPTURE(words);
    const Outcome outcome = site.tune(words);
    CHECK(outcome.code == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(cause));
  }
}

TEST_CASE("a daemon that takes no code refreshes the other stale records") {
  Site site;
  site.use_stand_in_gpu();
  const Words kernel = write_kernel(site);
  const Words dense{"--task", "dense", "--shape", "m=4,n=16,k=8", "--provider", "own"};
  for (const Words& workload : {kernel, dense}) site.ask(workload + Words{"--trials", "1"});
  db::Connection(site.db(), db::Connection::Access::write)
      .run_script("UPDATE records SET compiler = 'NVRTC 1.0'");
  const auto daemon = site.start_daemon();
  const auto builder = site.start_builder();
  const auto runner = site.start_runner({"--target", "cuda"});
  REQUIRE(eventually([&] { return site.ask({"workers"}).out.find("sm_75") != std::string::npos; }));

  const Outcome refresh = site.tune({"refresh", "--all"});
  CHECK(refresh.code == 1);
  CHECK_THAT(refresh.err, ContainsSubstring("Left stale: --kernel") && ContainsSubstring("--allow-kernels"));
  CHECK(site.ask(Words{"best"} + dense).json()["stale"] == false);
  CHECK(site.ask(Words{"best"} + kernel).json()["stale"] == true);
}

TEST_CASE("a runner that asks for the trusted config has not failed a timed trial") {
  Site site;
  site.use_stand_in_gpu();
  const auto daemon = site.start_daemon({"--allow-kernels"});
  const auto builder = site.start_builder();
  const auto runner = site.start_runner({"--target", "cuda"});
  CHECK(site.ask(write_kernel(site) + Words{"--trust", "default", "--trials", "2"}).json()["valid"] == 2);
  CHECK_THAT(daemon->log(), ContainsSubstring("job ended") && !ContainsSubstring("trying a task again"));
}

TEST_CASE("a shared daemon takes code only with its flag, and from the role code") {
  Site site;
  const Words kernel = write_kernel(site) + Words{"--target", "emulated:sm_75"};
  REQUIRE(site.start("tune", {"setup", "--out", site.path("pool")})->wait().code == 0);
  for (const std::string role : {"tune", "code"})
    write_file(site.path("pool/" + role + ".token"),
               site.tune({"token", "create", role, "--role", role}).out);
  const auto as = [&](const std::string& role) {
    return Words{"--tls-ca", site.path("pool/ca.pem"), "--token-file", site.path("pool/" + role + ".token")};
  };
  const Words reference{"--reference", "y=" + write_ramp(site, "y.npy", 7, 0)};
  const std::vector<Words> sending_code{{"--detach"},
                                        {"check"},
                                        Words{"check"} + reference,
                                        {"run", "--output", site.path("out.npy")},
                                        {"best", "--queue"}};
  const Words settings{"--settings", site.path("pool/tunerd.conf")};
  auto daemon = site.start_daemon(settings);
  for (const Words& command : sending_code)
    CHECK_THAT(site.tune(command + kernel + as("admin")).err, ContainsSubstring("--allow-kernels"));

  daemon.reset();
  daemon = site.start_daemon(settings + Words{"--allow-kernels"});
  for (const Words& command : sending_code)
    CHECK_THAT(site.tune(command + kernel + as("tune")).err, ContainsSubstring("needs the role code"));
  const auto builder = site.start_builder(as("worker"));
  const auto runner = site.start_runner(Words{"--target", "emulated:sm_75"} + as("worker"));
  const Json job = site.ask(kernel + reference + Words{"--trials", "3"} + as("code")).json();
  CHECK(job["valid"] == 3);
  CHECK(site.ask(Words{"trials"} + as("code")).lines().at(2)["unchecked"] == false);
}

}  // namespace
}  // namespace tunerd::testing
