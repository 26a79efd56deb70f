#pragma once

#include <stdexcept>

#include "formats/onnx/graph.h"

namespace tunerd::models {

// The message is the reason why a node has no task.
class NotCovered : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An operand that stands for (integers - zero_point) * scale.
struct Quantized {
  Element type = Element::other;
  TensorId zero_point = absent;
  TensorId scale = absent;
  std::optional<int64_t> scale_axis;  // Where there are several scales; -1 if they are for blocks.
};

// The 8-bit integers behind a DequantizeLinear, or behind a transpose of one.
std::optional<Quantized> dequantized(const Graph& graph, const Wiring& wiring, TensorId operand);

// What decides whether the zero point of x can be taken out of the sums.
struct Sums {
  bool padded = false;
  bool weights_in_batches = false;
  std::optional<int64_t> weight_channel_axis;
};

// Makes the call compute the sums of (x - zero point)(w - zero point) in int8. Throws NotCovered.
void quantize(const Graph& graph, const Quantized& x, const Quantized& w, const Sums& sums, Call& call);

}  // namespace tunerd::models
