#include <cmath>
#include <numbers>

#include "formats/onnx/fusion.h"

namespace tunerd::models {
namespace {

constexpr double tolerance = 1e-3;  // Constants may have been rounded to bf16.

class Matcher {
 public:
  explicit Matcher(Graph& graph) : graph_(graph), wiring_(graph) {}

  void match(Node& erf) {
    Node* scale = wiring_.producer(erf.input(0));
    if (scale == nullptr || scale->faulty || wiring_.only_reader(erf.input(0)) != &erf) return;
    const TensorId x = scale->op == "Div" && is(scale->input(1), std::numbers::sqrt2)
                           ? scale->input(0)
                           : beside(scale, "Mul", 1 / std::numbers::sqrt2);
    Node* sum = reader_of(erf);
    if (x == absent || beside(sum, "Add", 1) != erf.outputs[0]) return;

    // The three factors x, 0.5 and the sum come in any order.
    Node* first = reader_of(*sum);
    const TensorId factor = other_factor(first, *sum);
    if (factor == absent) return;
    Node* half_x = wiring_.producer(factor);
    if (beside(half_x, "Mul", 0.5) == x && wiring_.only_reader(factor) == first)
      return replace(x, {scale, &erf, sum, half_x}, *first);
    Node* second = reader_of(*first);
    const TensorId last = other_factor(second, *first);
    if ((factor == x && is(last, 0.5)) || (is(factor, 0.5) && last == x))
      replace(x, {scale, &erf, sum, first}, *second);
  }

 private:
  bool is(TensorId id, double wanted) const {
    const auto& values = graph_[id].values;
    return values && values->size() == 1 && std::abs(values->front() / wanted - 1) < tolerance;
  }

  Node* reader_of(const Node& node) const { return wiring_.only_reader(node.outputs[0]); }

  static bool is_sound(const Node* node, std::string_view op) {
    return node != nullptr && node->op == op && !node->faulty && !node->origins.empty();
  }

  // The other operand, if the node is that operator with that constant.
  TensorId beside(const Node* node, std::string_view op, double constant) const {
    if (!is_sound(node, op)) return absent;
    return is(node->input(1), constant)   ? node->input(0)
           : is(node->input(0), constant) ? node->input(1)
                                          : absent;
  }

  static TensorId other_factor(const Node* product, const Node& one) {
    if (!is_sound(product, "Mul")) return absent;
    return product->input(product->input(0) == one.outputs[0] ? 1 : 0);
  }

  void replace(TensorId x, const std::vector<Node*>& before, Node& last) const {
    if (graph_[last.outputs[0]].shape != graph_[x].shape) return;
    Node gelu{.op = "Gelu", .inputs = {x}, .outputs = last.outputs, .reason = last.reason};
    for (Node* part : before) absorb(gelu, *part);
    absorb(gelu, last);
    last = std::move(gelu);
  }

  const Graph& graph_;
  Wiring wiring_;
};

}  // namespace

void recognize_gelu(Graph& graph) {
  Matcher matcher(graph);
  for (Node& node : graph.nodes) {
    if (node.op == "Erf" && !node.faulty) matcher.match(node);
  }
  drop_absorbed(graph);
}

}  // namespace tunerd::models
