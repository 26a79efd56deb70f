#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/onnx_models.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("tune tasks lists a model's tasks and other nodes, and makes no database") {
  const Site site;
  const Words command{"tasks", "--model", write_model(site.path("net.onnx"), small_network)};
  const Json found = site.ask(command + Words{"--dtype", "f16", "--layout", "nhwc"}).json();
  REQUIRE(found.at("tasks").size() == 3);
  CHECK(found["tasks"][0] == Json::parse(R"({
      "task": "conv2d", "shape": "n=1,c=4,h=6,w=6,k=4,r=3,s=3,stride=1,pad=1,dilation=1,groups=1", "layout": "nhwc",
      "dtype": "f16", "epilogue": "bias,relu", "count": 2, "nodes": ["conv1", "conv2"], "fused": ["relu1", "relu2"]})"));
  CHECK(found.at("skipped").at(1) ==
        Json::parse(R"({"node": "softmax", "op": "Softmax", "reason": "there is no task for Softmax"})"));
  CHECK_THAT(site.tune(command).out,
             ContainsSubstring("net.onnx: 3 tasks, 4 calls") &&
                 ContainsSubstring("--shape m=1,n=10,k=144,batch=1 --epilogue bias") &&
                 ContainsSubstring("flatten") && ContainsSubstring("tensor cores"));
  CHECK_FALSE(std::filesystem::exists(site.db()));

  for (const Words& flag : {Words{"--task", "dense"}, Words{"--shape", "m=1"}, Words{"--epilogue", "relu"},
                            Words{"--weights", "w.npz"}, Words{"--input-shape", "image=2x4x6x6"}}) {
    const Outcome refused = site.tune(command + flag);
    CHECK(refused.code == 2);
    CHECK_THAT(refused.err, ContainsSubstring(flag[0]));
  }
  CHECK(site.tune({"tasks"}).code == 2);
}

TEST_CASE("tune tasks shows a log's control characters as text") {
  const Site site;
  const std::string log = site.path("a.log");
  const std::string outcome =
      R"(, {}], "config": {"index": 0, "entity": []}, "result": [[0.001], 0, 1, 1], "version": 0.2})";
  std::ofstream(log) << R"({"input": ["cuda\u001b[2J", "tutorial/matmul", [4, 4, 4, "float32"])" << outcome
                     << '\n'
                     << R"({"input": ["cuda", "two\nlines", [])" << outcome << '\n';
  CHECK_THAT(site.tune({"tasks", "--from-log", log}).out, ContainsSubstring(R"(cuda\x1b[2J)") &&
                                                              ContainsSubstring(R"(two\x0alines)") &&
                                                              ContainsSubstring("Not covered: 1 line"));
}

}  // namespace
}  // namespace tunerd::testing
