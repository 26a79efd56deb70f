#include "formats/onnx/tasks.h"

#include <algorithm>

#include "base/text.h"
#include "formats/onnx/calls.h"
#include "formats/onnx/fusion.h"
#include "formats/onnx/read.h"

namespace tunerd::models {
namespace {

const char* text_of(Duty duty) {
  switch (duty) {
    case Duty::fold:
      return "fold a batch norm, a second bias, or Gemm's alpha and beta into w and bias, once";
    case Duty::pack:
      return "pack w before every call, since it is no constant; that is not in the task's time";
    case Duty::transpose:
      return "transpose x first; that is not in the task's time";
    case Duty::expand:
      return "copy a broadcast operand to its full size; that is not in the task's time";
    case Duty::rescale:
      return "scale and round the int32 result; that is not in the task's time";
    case Duty::zero_point:
      return "take x's zero point, times each channel's sum of w, from the bias";
    case Duty::shift:
      return "take 128 from each uint8 operand and its zero point, to make it int8";
  }
  return "";
}

Workload workload_of(const Call& call, Workload flags) {
  flags.task = call.task;
  flags.shape = call.shape;
  flags.dtype = name_of(call.dtype);
  flags.epilogue = Numerics{.epilogue = call.epilogue}.epilogue_text();
  if (call.task != "conv2d") flags.layout.clear();
  return make_operator(flags)->workload();
}

// Also checks the flags, so that a bad one is not blamed on a node.
std::optional<DType> retyped_by(Workload flags) {
  flags.task = "conv2d";
  const DType type = make_operator(flags)->numerics().input;
  return trim(flags.dtype).empty() ? std::nullopt : std::optional(type);
}

}  // namespace

ModelTasks read_tasks(const std::filesystem::path& file, const std::vector<std::string>& input_shapes,
                      const Workload& flags) {
  const std::optional<DType> retyped = retyped_by(flags);
  Graph graph = read_graph(file, input_shapes);
  find_calls(graph, retyped);
  fuse(graph);

  ModelTasks found{.notes = std::move(graph.notes)};
  std::map<std::string, size_t> places;
  std::map<Duty, int64_t> duties;
  int64_t calls = 0;
  int64_t calls_in_f32 = 0;
  for (const Node& node : graph.nodes) {
    if (!node.call) {
      for (const Origin& origin : node.origins)
        found.skipped.push_back({origin.name, origin.op, node.reason});
      continue;
    }
    Workload workload = workload_of(*node.call, flags);
    const auto [place, is_new] = places.emplace(
        concat(workload.task, ' ', workload.shape, ' ', workload.dtype, ' ', workload.epilogue),
        found.tasks.size());
    if (is_new) found.tasks.push_back({std::move(workload)});
    ModelTasks::Task& task = found.tasks[place->second];
    task.nodes.push_back(node.name());
    for (size_t i = 1; i < node.origins.size(); ++i) task.fused.push_back(node.origins[i].name);
    for (const Duty duty : node.call->duties) ++duties[duty];
    ++calls;
    if (node.call->dtype == DType::f32) ++calls_in_f32;
  }
  if (calls_in_f32 > 0) {
    found.notes.push_back(concat(
        "f32 keeps ", calls_in_f32 == calls ? "this model" : concat(calls_in_f32, " of ", calls, " calls"),
        " off a GPU's tensor cores; --dtype f16 or bf16 would use them."));
  }
  for (const auto& [duty, count] : duties)
    found.notes.push_back(
        concat("For ", count, count == 1 ? " call" : " calls", ", your program must ", text_of(duty), '.'));
  return found;
}

}  // namespace tunerd::models
