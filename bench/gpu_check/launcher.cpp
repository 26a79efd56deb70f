// Runs kernels through the code that exports launch them with.

#include <iostream>
#include <list>

#include "base/text.h"
#include "bench/gpu_check/build_queue.h"
#include "bench/gpu_check/checks.h"
#include "builder/export/cuda/launch_list.h"
#include "providers/kit/gpu_binding.h"
#include "runner/cuda/guarded_buffer.h"
#include "tests/support/awkward_shapes.h"

namespace tunerd::gpu_check {
namespace {

using cuda::GuardedBuffer;
using plugin::Symbol;

void require_success(plugin::Reason failure) {
  if (failure != nullptr) throw TrialError({Stage::run, Status::crash, Blame::config, failure}, true);
}

// Captures the work, and launches the graph.
void through_graph(CUstream stream, const std::function<void()>& work) {
  require_success(plugin::load_driver());
  plugin::Calls calls;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  calls(TUNERD_SYMBOL(plugin::driver, cuStreamBeginCapture_v2), stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  require_success(calls.failure);
  work();
  calls(TUNERD_SYMBOL(plugin::driver, cuStreamEndCapture), stream, &graph);
  calls(TUNERD_SYMBOL(plugin::driver, cuGraphInstantiateWithFlags), &executable, graph, 0);
  calls(TUNERD_SYMBOL(plugin::driver, cuGraphLaunch), executable, stream);
  require_success(calls.failure);
}

void check_launcher(const cuda::Context& context, const LauncherInput& input, int64_t workspace_bytes,
                    const Problem& problem) {
  plugin::GpuBinding binding(reinterpret_cast<const plugin::Problem*>(input.problem.data()),
                             input.launch_list.data());
  const GuardedBuffer x(context, "x", problem.x.bytes());
  const GuardedBuffer w(context, "w", problem.w.bytes());
  const GuardedBuffer packed(context, "packed", input.packed_bytes);
  const GuardedBuffer y(context, "y", problem.y_bytes());
  const GuardedBuffer workspace(context, "the workspace", workspace_bytes);
  const auto at = [](const GuardedBuffer& buffer) { return plugin::pointer_to(buffer.address()); };
  std::list<GuardedBuffer> operands;
  std::array<const void*, 2> given{};
  for (size_t i = 0; i < problem.operands.size(); ++i)
    given.at(i) = at(operands.emplace_back(context, "an operand", problem.operands[i].bytes()));

  const auto pack_and_call = [&] {
    if (binding.pack(at(w), at(packed), context.stream()) == plugin::code::success)
      binding.call(at(x), at(packed), given, at(y), at(workspace), context.stream());
    require_success(plugin::GpuBinding::error());
  };
  // The graph goes first, so that the kernel is loaded during a capture.
  for (const bool captured : {true, false}) {
    for (const GuardedBuffer* buffer : {&packed, &y, &workspace}) buffer->poison(Stage::run);
    captured ? through_graph(context.stream(), pack_and_call) : pack_and_call();
    std::vector<std::byte> output(problem.y_bytes());
    y.download(output);
    for (const GuardedBuffer* buffer : {&packed, &y, &workspace}) buffer->check_guards();
    problem.compare(Values::view(problem.y_type(), output));
  }
}

}  // namespace

Section launcher_section(const Effort& effort) {
  const auto check = [effort](Device& gpu, Clock::time_point deadline) {
    const cuda::Context context(gpu.info().identity);
    const Architecture& architecture = architecture_named(gpu.info().architecture);
    Random random(effort.seed);
    int64_t right = 0;
    int64_t failed = 0;
    for (const auto draw : {testing::awkward_bsr, testing::awkward_dense, testing::awkward_3x3}) {
      const auto op = make_operator(testing::with_random_numerics(draw(random), random));
      const Problem problem = Problem::seeded(*op, effort.seed);
      const ConfigSpace space = op->space(architecture);
      BuildQueue builds(space, architecture,
                        default_and_sample(space, effort.configs_per_shape, effort.seed));
      while (std::optional<BuildQueue::Build> build = builds.next()) {
        if (right > 0 && Clock::now() > deadline) break;
        try {
          const Artifact artifact = build->artifact.get();
          // What the runner cannot load is no fault of the launcher's.
          gpu.load(artifact, problem);
          check_launcher(context, LauncherInput(*op, artifact), artifact.workspace_bytes, problem);
          ++right;
        } catch (const TrialError& error) {
          if (error.failure().kind == Status::over_limit) continue;
          ++failed;
          report(concat(text_of(op->workload()), ' ', space.config_at(build->point).text()), error);
        }
      }
    }
    std::cout << "  " << right << " kernels are right from a graph and from a plain call\n";
    return failed == 0 && right > 0;
  };
  return {"The launcher of exports", 1, check};
}

}  // namespace tunerd::gpu_check
