#pragma once

#include "formats/onnx/graph.h"

namespace tunerd::models {

// Makes a call of each convolution and matrix product that has a task, and gives every other node a reason.
void find_calls(Graph& graph, std::optional<DType> retyped);

// The step that adds `operand` to a result of this shape, if there is one.
std::optional<Step> step_adding(const Tensor& operand, const Extents& result,
                                std::optional<size_t> channel_axis);

}  // namespace tunerd::models
