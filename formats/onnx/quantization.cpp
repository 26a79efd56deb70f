#include "formats/onnx/quantization.h"

#include <algorithm>

#include "base/text.h"

namespace tunerd::models {
namespace {

constexpr const char* symmetric_activations =
    "quantise activations symmetrically (ONNX Runtime: extra_options={'ActivationSymmetric': True})";

bool is_8_bit(Element type) {
  return type == Element::int8 || type == Element::uint8;
}

bool is_single(const Tensor& tensor) {
  return tensor.shape && element_count(*tensor.shape) == 1;
}

// Whether it is an int8 with no zero point, once 128 has been taken from a uint8 and from its zero point.
bool is_centred(const Graph& graph, const Quantized& operand) {
  const Number centre = operand.type == Element::uint8 ? 128 : 0;
  if (operand.zero_point == absent) return centre == 0;
  const auto& points = graph[operand.zero_point].values;
  return points && std::ranges::all_of(*points, [&](Number point) { return point == centre; });
}

const Node* dequantizer_of(const Wiring& wiring, TensorId id) {
  const Node* standard = wiring.producer(id, "DequantizeLinear");
  return standard != nullptr ? standard : wiring.producer(id, "com.microsoft.DequantizeLinear");
}

}  // namespace

std::optional<Quantized> dequantized(const Graph& graph, const Wiring& wiring, TensorId operand) {
  const Node* transpose = wiring.producer(operand, "Transpose");
  const Node* node = dequantizer_of(wiring, transpose != nullptr ? transpose->input(0) : operand);
  if (node == nullptr || !is_8_bit(graph[node->input(0)].type)) return std::nullopt;
  Quantized found{graph[node->input(0)].type, node->input(2), node->input(1)};
  if (is_single(graph[found.scale])) return found;

  const int64_t rank = std::ssize(*graph[operand].shape);
  int64_t axis = node->integer("axis", 1);
  if (axis < 0) axis += rank;
  if (transpose != nullptr) {
    const Extents order = transpose->integers("perm");
    axis = order.empty() ? rank - 1 - axis : std::ranges::find(order, axis) - order.begin();
  }
  found.scale_axis = node->integer("block_size", 0) > 0 ? -1 : axis;
  return found;
}

void quantize(const Graph& graph, const Quantized& x, const Quantized& w, const Sums& sums, Call& call) {
  if (!is_8_bit(x.type) || !is_8_bit(w.type)) throw NotCovered("its operands are not 8-bit integers");
  if (x.scale_axis || (w.scale_axis && w.scale_axis != sums.weight_channel_axis)) {
    throw NotCovered(
        "its scales do not factor out of an integer sum; use one for the input, and one or one per output "
        "channel for the weights");
  }
  if (!is_centred(graph, w)) {
    throw NotCovered(
        concat("the zero point of its ", call.constant_weights ? "weights" : "second operand",
               " is not a constant 0 (128 for uint8), so the sums would need a correction from each input; ",
               call.constant_weights ? "quantise weights symmetrically, as int8" : symmetric_activations));
  }
  if (x.type == Element::uint8 || w.type == Element::uint8) call.duties.insert(Duty::shift);
  if (is_centred(graph, x)) return;

  // The sum of (x - z) w is that of x w, less z times that of w: a bias, if it depends only on the channel.
  const char* obstacle = nullptr;
  if (x.zero_point != absent && !is_single(graph[x.zero_point])) obstacle = "it differs between rows";
  if (!call.constant_weights) obstacle = "the second operand is no constant";
  if (sums.weights_in_batches) obstacle = "each matrix of the batch has its own weights";
  if (sums.padded) obstacle = "the padding would have to hold it; pad with a Pad node, or";
  if (obstacle != nullptr) {
    throw NotCovered(concat("the zero point of its input is not 0 (128 for uint8), and is no bias since ",
                            obstacle, sums.padded ? " " : "; ", symmetric_activations));
  }
  call.duties.insert(Duty::zero_point);
  call.constant_bias = call.constant_bias && (x.zero_point == absent || graph[x.zero_point].constant);
  if (!call.has(Step::bias)) call.epilogue.insert(call.epilogue.begin(), Step::bias);
}

}  // namespace tunerd::models
