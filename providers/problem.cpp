#include "providers/problem.h"

#include <algorithm>

#include "base/error.h"
#include "providers/catalogue.h"
#include "providers/plugin.h"
#include "schedules/bsr/pattern.h"
#include "schedules/conv2d/shape.h"
#include "schedules/shape_text.h"

namespace tunerd {
namespace {

plugin::Axis axis_of(const conv2d::Axis& axis) {
  return {axis.input, axis.output(), axis.taps, axis.stride, axis.dilation, axis.pad_before, axis.pad_after};
}

void describe_convolution(const Workload& workload, plugin::Problem& problem) {
  const conv2d::Shape shape = conv2d::Shape::parse(workload.shape, workload.layout == "nhwc");
  problem.task = plugin::Task::conv2d;
  problem.batch = shape.n;
  problem.k = shape.c;
  problem.n = shape.k;
  problem.groups = shape.groups;
  problem.channels_last = shape.channels_last ? 1 : 0;
  problem.rows = axis_of(shape.rows);
  problem.columns = axis_of(shape.columns);
}

void describe_product(const Operator& op, plugin::Problem& problem) {
  const Extents x = op.x_extents();
  problem.task = plugin::Task::dense;
  problem.batch = x.size() == 3 ? x.front() : 1;
  problem.m = x[x.size() - 2];
  problem.k = x.back();
  problem.n = op.y_extents().back();
}

// Returns the pattern's two arrays.
std::string describe_blocks(const Operator& op, plugin::Problem& problem) {
  const Workload workload = op.workload();
  const Extents w = op.w_extents();
  problem.task = plugin::Task::bsr;
  problem.blocks = w[0];
  problem.block_rows = w[1];
  problem.block_columns = w[2];
  const BlockPattern pattern =
      workload.pattern
          ? *workload.pattern
          : bsr::seeded({problem.n, problem.k, w[1], w[2]},
                        ShapeText(workload.shape, {"m", "n", "k", "block", "density"}).real("density"));
  ensure(bsr::hash_of(pattern) == op.fingerprint(),
         "the libraries would get another pattern than the templates");
  std::vector<int32_t> arrays(pattern.indptr.begin(), pattern.indptr.end());
  arrays.insert(arrays.end(), pattern.indices.begin(), pattern.indices.end());
  return {reinterpret_cast<const char*>(arrays.data()), arrays.size() * sizeof(int32_t)};
}

}  // namespace

std::string describe_problem(const Operator& op, const Architecture& architecture) {
  static_assert(std::has_unique_object_representations_v<plugin::Problem>, "padding would vary the bytes");
  const Workload workload = op.workload();
  const std::vector<Step>& epilogue = op.numerics().epilogue;
  plugin::Problem problem{.type = op.numerics().input,
                          .step_count = static_cast<int32_t>(epilogue.size()),
                          .deterministic = workload.deterministic ? 1 : 0,
                          .direct = workload.direct ? 1 : 0,
                          .threads = workload.threads,
                          .sm = architecture.cuda.sm,
                          .shared_bytes_per_block = architecture.cuda.shared_bytes_per_block};
  ensure(epilogue.size() <= problem.steps.size(), "the epilogue is too long for a plug-in");
  std::ranges::copy(epilogue, problem.steps.begin());
  ensure(workload.task == "conv2d" || workload.task == "dense" || workload.task == "bsr",
         "a plug-in's problem cannot describe this task");
  workload.task == "conv2d" ? describe_convolution(workload, problem) : describe_product(op, problem);
  const std::string pattern = workload.task == "bsr" ? describe_blocks(op, problem) : "";
  return std::string(reinterpret_cast<const char*>(&problem), sizeof problem) + pattern;
}

Artifact library_artifact(const Operator& op, const Architecture& architecture, const Config& config) {
  Config knobs;
  for (const auto& [knob, value] : config.entries()) {
    if (knob != provider_knob) knobs.set(knob, value);
  }
  return {.architecture = architecture.name,
          .source = knobs.text(),
          .tables = describe_problem(op, architecture),
          .provider = provider_of(config)};
}

}  // namespace tunerd
