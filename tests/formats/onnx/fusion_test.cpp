#include "formats/onnx/fusion.h"

#include "base/random.h"
#include "formats/onnx/calls.h"
#include "formats/onnx/read.h"
#include "tests/formats/onnx/reading.h"

namespace tunerd::testing {
namespace {

const std::string inputs = "float[2,4,4,4] x, float[2,4,4,4] skip, float[4] live";
const std::string weights =
    "float[4,4,1,1] w, float[4] b, float[4,1,1] column, float[4,4] square, float half = {0.5}, float one = "
    "{1}, "
    "float root = {1.4142135}, float inverse = {0.70710678}";

// What follows c, the result of a convolution.
Reading after_conv(const std::string& nodes, const Workload& flags = {}) {
  return Reading(net(inputs, weights, "[conv] c = Conv(x, w) " + nodes), {}, flags);
}

TEST_CASE("steps are fused in the order in which the model applies them") {
  CHECK(after_conv("a = Add(column, c) s = Sum(skip, a) y = Relu(s)").epilogues() == "bias,add,relu");
  CHECK(after_conv("r = Relu(c) i = Identity(r) s = Add(i, skip) y = Add(s, column)").epilogues() ==
        "relu,add,bias");
  CHECK(after_conv("a = Add(c, column) y = Add(a, column)").tasks.at(0).fused.size() == 2);
  CHECK_THAT(after_conv("a = Add(c, skip) y = Add(a, x)").reasons("Add"),
             ContainsSubstring("has its add already"));
  CHECK_THAT(after_conv("a = Add(c, column) r = Relu(a) y = Add(r, column)").reasons("Add"),
             ContainsSubstring("has its bias already"));
  // It has as many values as there are channels, but runs along the width.
  CHECK_THAT(after_conv("y = Add(c, b)").reasons("Add"), ContainsSubstring("for each channel"));
}

TEST_CASE("with one row, only a computed operand of the same shape is a residual") {
  const std::string nodes = "p = MatMul(x, w) y = Add(p, other)";
  CHECK(Reading(net("float[1,4] x, float[1,4] other", "float[4,4] w", nodes)).epilogues() == "add");
  CHECK(Reading(net("float[1,4] x", "float[4,4] w, float[1,4] other", nodes)).epilogues() == "bias");
  CHECK(Reading(net("float[1,4] x, float[4] other", "float[4,4] w", nodes)).epilogues() == "bias");
  CHECK(Reading(net("float[1,4] x, float[3,4] other", "float[4,4] w", nodes)).skipped.size() == 1);
}

TEST_CASE("a batch norm folds only straight into constant weights") {
  const auto reason = [](const std::string& nodes) {
    return after_conv(nodes).reasons("BatchNormalization");
  };
  const Reading folded = after_conv("n = BatchNormalization(c, b, b, b, b) y = Relu(n)");
  CHECK(folded.epilogues() == "bias,relu");
  CHECK_THAT(folded.remarks(), ContainsSubstring("fold a batch norm"));
  CHECK_THAT(reason("r = Relu(c) y = BatchNormalization(r, b, b, b, b)"),
             ContainsSubstring("through an activation"));
  CHECK_THAT(reason("y = BatchNormalization(c, live, b, b, b)"), ContainsSubstring("only constants"));
  CHECK_THAT(reason("y, m, v = BatchNormalization<training_mode=1>(c, b, b, b, b)"),
             ContainsSubstring("training"));
  CHECK_THAT(reason("p = MatMul(c, square) y = BatchNormalization(p, b, b, b, b)"),
             ContainsSubstring("channels"));
}

TEST_CASE("a result that anything else reads is not fused away") {
  for (const char* nodes : {"r = Relu(c) y = Mul(r, c)", "r = Relu(c) y = Shape(c)", "y = Add(c, c)",
                            R"(r = Relu(c) flag = Constant<value = bool {1}>()
                               y = If(flag) <then_branch = yes () => (float[] t) { t = Conv(c, w) },
                                             else_branch = no () => (float[] e) { e = Neg(x) }>)"}) {
    const Reading read = after_conv(nodes);
    CHECK(read.tasks.at(0).fused.empty());
    CHECK_THAT(read.reasons("Relu") + read.reasons("Add"), ContainsSubstring("another reader"));
    if (!read.reasons("If").empty()) CHECK_THAT(read.reasons("Conv"), ContainsSubstring("subgraph of If:y"));
  }
  CHECK_THAT(after_conv("r = Relu(c) y = Identity(c)").reasons("Relu"),
             ContainsSubstring("output of the model"));
}

TEST_CASE("a residual between two tasks goes to its first operand that can take it") {
  CHECK(after_conv("d = Conv(skip, w, b) s = Add(c, d) y = Relu(s)").epilogues() == "bias|add,relu");
  CHECK(after_conv("d = Conv(skip, w, b) s = Add(d, c) y = Relu(s)").epilogues() == "|bias,add,relu");
  CHECK(after_conv("d = Conv(c, w, b) s = Add(c, d) y = Relu(s)").epilogues() == "|bias,add,relu");
}

TEST_CASE("gelu is fused in its erf form, however that is spelled") {
  const std::string sum = "s = Div(c, root) e = Erf(s) a = Add(e, one) ";
  for (const std::string& nodes :
       {std::string("y = Gelu(c)"), std::string("y = com.microsoft.Gelu(c)"),
        sum + "m = Mul(c, a) y = Mul(m, half)", sum + "m = Mul(half, a) y = Mul(c, m)",
        std::string("m = Mul(c, half) s = Mul(inverse, c) e = Erf(s) a = Add(one, e) y = Mul(m, a)")}) {
    INFO(nodes);
    CHECK(after_conv(nodes).epilogues() == "gelu");
    CHECK(after_conv(nodes).skipped.empty());
  }
  for (const char* rest : {"m = Mul(c, a) y = Mul(m, one)", "m = Mul(x, a) y = Mul(m, half)",
                           "m = Mul(c, a) g = Mul(m, half) y = Add(g, e)"}) {
    CHECK(after_conv(sum + rest).tasks.at(0).fused.empty());
  }
  CHECK_THAT(after_conv(R"(y = Gelu<approximate="tanh">(c))").reasons("Gelu"), ContainsSubstring("tanh"));
  CHECK_THAT(after_conv("y = Gelu(c)", {.dtype = "int8"}).reasons("Gelu"), ContainsSubstring("int8"));
}

// Each node mostly reads the one before it, so that there is much to fuse.
std::string random_nodes(Random& random, int steps) {
  const std::vector<std::string> forms{
      "@ = Conv(#, w)",
      "@ = Conv(#, w, b)",
      "@ = MatMul(#, square)",
      "@ = Relu(#)",
      "@ = Add(#, $)",
      "@ = Add($, #)",
      "@ = Add(#, column)",
      "@ = Identity(#)",
      "@ = Gelu(#)",
      "@ = BatchNormalization(#, b, b, b, b)",
      "@s = Div(#, root) @e = Erf(@s) @a = Add(@e, one) @m = Mul(#, @a) @ = Mul(@m, half)"};
  std::string nodes = "t0 = Identity(x) ";
  for (int step = 1; step <= steps; ++step) {
    const auto earlier = random.between(std::max(0, step - 4), step - 1);
    for (const char letter : random.pick(forms)) {
      const int64_t index = letter == '@' ? step : letter == '#' ? step - 1 : letter == '$' ? earlier : -1;
      nodes += index < 0 ? std::string(1, letter) : 't' + std::to_string(index);
    }
    nodes += ' ';
  }
  return concat(nodes, "y = Identity(t", steps, ')');
}

TEST_CASE("fusing keeps every node and every tensor that is read, and fusing again changes nothing") {
  using namespace models;
  const TemporaryFolder folder;
  Random random(1);
  size_t absorbed = 0;
  for (int round = 0; round < 100; ++round) {
    const std::string nodes = random_nodes(random, 30);
    INFO(nodes);
    Graph graph = read_graph(write_model(folder / "m.onnx", net(inputs, weights, nodes)), {});
    std::multiset<std::string> names;
    std::set<TensorId> unwritten;
    for (const Node& node : graph.nodes) {
      names.insert(node.name());
      unwritten.insert(node.outputs.begin(), node.outputs.end());
    }
    find_calls(graph, std::nullopt);
    fuse(graph);
    absorbed += names.size() - graph.nodes.size();

    std::multiset<std::string> kept;
    bool sound = true;
    for (const Node& node : graph.nodes) {
      for (const Origin& origin : node.origins) kept.insert(origin.name);
      for (const auto& read : {node.inputs, node.also_reads}) {
        for (const TensorId id : read) sound = sound && !unwritten.contains(id);
      }
      unwritten.erase(node.outputs[0]);
      sound = sound && node.call.has_value() == node.reason.empty();
    }
    for (const TensorId id : unwritten) sound = sound && !graph[id].is_output;
    CHECK(sound);
    CHECK((kept == names));

    Graph again = graph;
    fuse(again);
    CHECK((again == graph));
  }
  CHECK(absorbed > 1000);
}

}  // namespace
}  // namespace tunerd::testing
