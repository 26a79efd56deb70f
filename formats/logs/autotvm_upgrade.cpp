#include "formats/logs/autotvm_upgrade.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace tunerd::logs {
namespace {

using Words = std::vector<std::string>;

enum class Family { gpu, x86, arm, other };

struct Successor {
  Family family;
  std::string_view op;
  std::string_view key;
  std::string_view task;
  // Those that the successor reads. A line that lacks one is from an even older template.
  std::vector<std::string_view> knobs;
};

// The convolutions are renamed as TopHub's own logs were.
const std::array<Successor, 10> successors{{
    {Family::gpu,
     "conv2d",
     "direct",
     "conv2d_nchw.cuda",
     {"tile_f", "tile_y", "tile_x", "tile_rc", "tile_ry", "tile_rx", "auto_unroll_max_step",
      "unroll_explicit"}},
    {Family::gpu,
     "conv2d",
     "winograd",
     "conv2d_nchw_winograd.cuda",
     {"tile_b", "tile_y", "tile_x", "tile_rc", "auto_unroll_max_step", "unroll_explicit"}},
    {Family::gpu,
     "depthwise_conv2d_nchw",
     "direct",
     "depthwise_conv2d_nchw.cuda",
     {"tile_f", "tile_y", "tile_x", "auto_unroll_max_step", "unroll_explicit"}},
    {Family::gpu, "dense", "direct", "dense_large_batch.gpu", {"tile_x", "tile_y", "tile_k"}},
    {Family::gpu, "dense", "direct", "dense_small_batch.gpu", {"tile_k"}},
    {Family::x86, "conv2d", "direct", "conv2d_NCHWc.x86", {"tile_ic", "tile_oc", "tile_ow", "unroll_kw"}},
    {Family::x86, "conv2d", "direct", "conv2d_NCHWc.x86", {"tile_ic", "tile_oc", "tile_ow", "tile_oh"}},
    {Family::arm,
     "conv2d",
     "direct",
     "conv2d_nchw_spatial_pack.arm_cpu",
     {"tile_co", "tile_oh", "tile_ow", "reorder_0", "ann_reduce", "ann_spatial"}},
    {Family::arm,
     "conv2d",
     "winograd",
     "conv2d_nchw_winograd.arm_cpu",
     {"tile_p", "tile_k", "tile_c", "ann_reduce", "ann_spatial"}},
    {Family::arm,
     "depthwise_conv2d_nchw",
     "direct",
     "depthwise_conv2d_nchw.arm_cpu",
     {"tile_c", "tile_h", "tile_w", "ann"}},
}};

std::string target_of(const JsonValue& input) {
  return std::string(trim(text_of(element(input, 0))));
}

std::string_view key_of(const JsonValue& input) {
  return text_of(member(element(input, 5), "t"));
}

Family family_of(std::string_view target) {
  const std::string_view kind = target.substr(0, target.find(' '));
  if (target.find("-device=") != std::string_view::npos)
    return kind == "llvm" && target.find("-device=arm_cpu") != std::string_view::npos ? Family::arm
                                                                                      : Family::other;
  if (kind == "llvm") return Family::x86;
  const auto gpus = {"cuda", "nvptx", "rocm", "opencl", "metal", "vulkan"};
  return std::ranges::find(gpus, kind) != gpus.end() ? Family::gpu : Family::other;
}

// The rank of a tensor as a workload writes it, with its extents and then its type. Else zero.
size_t rank_of(const JsonValue& arg) {
  if (!arg.IsArray() || arg.Size() < 2 || !(arg.End() - 1)->IsString()) return 0;
  const bool has_extents =
      std::all_of(arg.Begin(), arg.End() - 1, [](const JsonValue& extent) { return extent.IsInt64(); });
  return has_extents ? arg.Size() - 1 : 0;
}

Words args_of(const JsonValue& workload) {
  Words args;
  for (const JsonValue* arg = workload.Begin() + 1; arg != workload.End(); ++arg) {
    const std::string text = compact(*arg);
    const size_t type = text.find(",\"");
    args.push_back(rank_of(*arg) > 0 ? R"(["TENSOR",)" + text.substr(0, type) + ']' + text.substr(type)
                                     : text);
  }
  return args;
}

bool has_knobs(const JsonValue& input, const Successor& successor) {
  const auto knobs = member(element(input, 5), "e").GetArray();
  return std::ranges::all_of(successor.knobs, [&](std::string_view name) {
    return std::any_of(knobs.begin(), knobs.end(),
                       [&](const JsonValue& knob) { return text_of(element(knob, 0)) == name; });
  });
}

// Empty if they are not as expected.
Words convolution_args(const JsonValue& workload, const Successor& successor) {
  Words args = args_of(workload);
  if (args.size() < 5 || rank_of(element(workload, 1)) != 4 || rank_of(element(workload, 2)) != 4) return {};
  // The first releases had no dilation.
  if (args[4].starts_with('"')) args.insert(args.begin() + 4, "[1,1]");
  // Relay now always gives four pads.
  if (const JsonValue& pads = element(workload, 4); pads.IsArray() && pads.Size() == 2)
    args[3] = args[3].substr(0, args[3].size() - 1) + ',' + args[3].substr(1);
  if (successor.op != "conv2d") return args.size() == 6 ? args : Words();
  if (args.size() != 7 || args[5] != R"("NCHW")") return {};
  if (successor.family == Family::x86) {
    args.insert(args.begin() + 5, R"("NCHW")");
  } else {
    args.erase(args.begin() + 5);
  }
  return args;
}

Words dense_args(const JsonValue& workload) {
  Words args = args_of(workload);
  if (args.size() != 4 || rank_of(element(workload, 1)) != 2 || rank_of(element(workload, 2)) != 2) return {};
  // So an old workload spells "no bias".
  if (args[2] == "0") args[2] = "null";
  return args;
}

std::string array_of(const Words& items) {
  return '[' + join(items, ",") + ']';
}

}  // namespace

std::optional<TvmWorkload> successor_of(const JsonValue& input) {
  const JsonValue& workload = element(input, 4);
  // A user's own template has no key, and keeps its name and args.
  if (const std::string_view task = text_of(element(input, 1));
      key_of(input).empty() && !task.starts_with("topi_"))
    return TvmWorkload{target_of(input), std::string(task), compact(element(input, 2))};
  std::string target = target_of(input);
  const Family family = family_of(target);
  const auto successor = std::ranges::find_if(successors, [&](const Successor& candidate) {
    return candidate.family == family && candidate.op == text_of(element(workload, 0)) &&
           candidate.key == key_of(input) && has_knobs(input, candidate);
  });
  if (successor == successors.end()) return std::nullopt;
  const Words args = successor->op == "dense" ? dense_args(workload) : convolution_args(workload, *successor);
  // Integers had templates of their own under the same key.
  if (args.empty() || args[0].find("float") == std::string::npos) return std::nullopt;
  return TvmWorkload{std::move(target), std::string(successor->task), array_of(args)};
}

TvmWorkload old_workload(const JsonValue& input) {
  const JsonValue& workload = element(input, 4);
  const bool has_workload = !text_of(element(workload, 0)).empty();
  std::string task(text_of(has_workload ? element(workload, 0) : element(input, 1)));
  if (task.starts_with("topi_nn_")) task.erase(0, std::string_view("topi_nn_").size());
  if (!key_of(input).empty()) task += " (" + std::string(key_of(input)) + ')';
  return {target_of(input), task, has_workload ? array_of(args_of(workload)) : compact(element(input, 2))};
}

}  // namespace tunerd::logs
