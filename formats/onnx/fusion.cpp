#include "formats/onnx/fusion.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "formats/onnx/calls.h"

namespace tunerd::models {
namespace {

constexpr size_t most_steps = 8;

// Why it cannot be done; nothing if it has been.
using Obstacle = std::optional<std::string>;

bool is_sum(const Node& node) {
  // Before version 7, `axis` made Add broadcast in another way.
  return (node.op == "Add" || node.op == "Sum") && node.inputs.size() == 2 &&
         !node.attributes.contains("axis");
}

bool is_gelu(const Node& node) {
  return node.op == "Gelu" || node.op == "com.microsoft.Gelu";
}

bool has_only_constant_bias(const Call& call) {
  return call.constant_bias &&
         std::ranges::all_of(call.epilogue, [](Step step) { return step == Step::bias; });
}

Obstacle append(Step step, Call& call) {
  if (call.epilogue.size() == most_steps) return "the epilogue is full";
  call.epilogue.push_back(step);
  return std::nullopt;
}

Obstacle add_operand(const Tensor& operand, const Extents& result, Call& call) {
  const auto step = step_adding(operand, result, call.channel_axis);
  if (!step) return "its other operand has neither a value for each channel nor one for each output";
  if (!call.has(*step)) {
    if (*step == Step::bias) call.constant_bias = operand.constant;
    return append(*step, call);
  }
  if (*step == Step::add || !operand.constant || !has_only_constant_bias(call))
    return concat("the epilogue has its ", name_of(*step), " already");
  call.duties.insert(Duty::fold);
  return std::nullopt;
}

Obstacle fold_batch_norm(const Graph& graph, const Node& norm, const Extents& result, Call& call) {
  if (norm.integer("training_mode", 0) != 0 ||
      std::any_of(norm.outputs.begin() + 1, norm.outputs.end(), [](TensorId id) { return id != absent; })) {
    return "it is in training mode";
  }
  if (call.channel_axis != 1) return "its channels are not those of the task";
  const auto is_parameter = [&](TensorId id) {
    return graph[id].constant && graph[id].shape == Extents{result[1]};
  };
  if (!call.constant_weights || !call.constant_bias ||
      !std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_parameter)) {
    return "it folds only constants into constant weights";
  }
  if (!has_only_constant_bias(call)) return "it cannot reach the weights through an activation or a residual";
  call.epilogue = {Step::bias};
  call.duties.insert(Duty::fold);
  return std::nullopt;
}

Obstacle extend(const Graph& graph, const Node& node, size_t side, Call& call) {
  if (call.fuses == Call::Fuses::nothing || (call.fuses == Call::Fuses::relu && node.op != "Relu"))
    return "the task's integer sums must be scaled first";
  const Extents& result = *graph[node.inputs[side]].shape;
  if (is_sum(node)) return add_operand(graph[node.inputs[1 - side]], result, call);
  if (node.op == "Relu") return append(Step::relu, call);
  if (!is_gelu(node)) return fold_batch_norm(graph, node, result, call);
  if (node.text("approximate") == "tanh")
    return "it is the tanh form of gelu, and the epilogue has the erf form";
  if (is_integer(call.dtype)) return "an int8 task has no gelu";
  return append(Step::gelu, call);
}

// On success the call takes the node's place, where all that it now reads has been computed.
Obstacle fuse_into(Node& producer, const Graph& graph, const Wiring& wiring, Node& node, size_t side) {
  const TensorId between = node.inputs[side];
  if (graph[between].is_output) return "its input is an output of the model";
  if (wiring.only_reader(between) == nullptr) return "its input has another reader";
  if (!graph[node.outputs[0]].shape) return "its result has no known shape";
  Call call = *producer.call;
  if (Obstacle obstacle = extend(graph, node, side, call)) return obstacle;

  Node fused = std::exchange(producer, {});
  fused.call = std::move(call);
  fused.outputs = node.outputs;
  for (const TensorId id : node.inputs) {
    if (id != between) fused.also_reads.push_back(id);
  }
  absorb(fused, node);
  node = std::move(fused);
  return std::nullopt;
}

}  // namespace

void fuse(Graph& graph) {
  recognize_gelu(graph);
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    const bool is_step =
        is_sum(node) || is_gelu(node) || node.op == "Relu" || node.op == "BatchNormalization";
    if (!is_step || node.faulty || graph[node.outputs[0]].constant) continue;
    Obstacle first_obstacle;
    for (size_t side = 0; !node.call && side < (is_sum(node) ? 2 : 1); ++side) {
      Node* producer = wiring.producer(node.inputs[side]);
      if (producer == nullptr || !producer->call) continue;
      Obstacle obstacle = fuse_into(*producer, graph, wiring, node, side);
      if (!first_obstacle) first_obstacle = std::move(obstacle);
    }
    if (!node.call) node.reason = "not fused: " + first_obstacle.value_or("it does not follow a task");
  }
  drop_absorbed(graph);
}

}  // namespace tunerd::models
