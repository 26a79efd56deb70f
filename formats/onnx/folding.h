#pragma once

#include "formats/onnx/graph.h"

namespace tunerd::models {

inline constexpr int64_t most_folded = 1024;  // Elements.

// The values of a node's output, if it is small and follows from known values. Exporters compute sizes with
// operators that ONNX's data propagation stops at, as Div, Equal, Where and ConstantOfShape.
std::optional<Numbers> fold(const Graph& graph, const Node& node, size_t output);

}  // namespace tunerd::models
