#include "runner/worker/tasks.h"

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "proto/config_json.h"
#include "proto/convert.h"
#include "providers/host.h"
#include "runner/input_seed.h"
#include "runner/worker/measurement.h"

namespace tunerd {
namespace {

// NVIDIA's libraries load hundreds of megabytes, and do so again in each new child.
constexpr double longest_library_load_seconds = 300;

double load_limit(const pb::MeasureTask& task, const Operator& op, const std::string& provider) {
  const int64_t elements =
      element_count(op.x_extents()) + element_count(op.w_extents()) + element_count(op.y_extents());
  return std::max(tunerd::load_limit(task, elements), provider.empty() ? 0 : longest_library_load_seconds);
}

Values read_tensor(const std::string& path, const TensorSpec& spec) {
  std::vector<std::byte> bytes(spec.bytes());
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), spec.bytes())) {
    throw std::runtime_error("cannot read a whole tensor from " + path);
  }
  return {spec.type, std::move(bytes)};
}

Inputs read_inputs(const pb::Task& task, const Operator& op) {
  const std::vector<TensorSpec> specs = op.inputs();
  ensure(task.input_paths_size() == std::ssize(specs), "running a kernel needs a file for each input");
  const auto read = [&](int i) { return read_tensor(task.input_paths(i), specs[i]); };
  Inputs inputs{read(0), read(1), element_count(op.y_extents())};
  inputs.threads = op.workload().threads;
  for (int i = 2; i < std::ssize(specs); ++i) inputs.operands.push_back(read(i));
  return inputs;
}

pb::Result survey(const Device& device, const Operator& op, const Announce& announce) {
  const std::optional<DeviceLock> lock = lock_if_timed(device);
  announce(Stage::load, longest_library_load_seconds);
  pb::Result result;
  for (const Offer& offer : survey_libraries(op, architecture_named(device.info().architecture))) {
    pb::Library& library = *result.add_libraries();
    library.set_provider(offer.provider);
    library.set_version(valid_utf8(offer.version));
    library.set_needs(valid_utf8(offer.needs));
    library.set_refusal(valid_utf8(offer.refusal));
    for (const std::string& line : offer.left_out) library.add_left_out(valid_utf8(line));
    for (const Config& config : offer.configs) library.add_configs(to_json(config));
    library.set_object(offer.object);
  }
  return result;
}

}  // namespace

pb::Result RunnerTasks::run(const pb::Task& task, const Announce& announce) {
  const pb::MeasureTask& measure_task = task.measure();
  if (measure_task.workload().has_kernel()) return user_tasks_.run(task, announce);
  const auto op = make_operator(from_proto(measure_task.workload()));
  // The daemon has seen one runner of this model, which may have had more.
  if (const int64_t cores = device_->info().cores; cores > 0 && op->workload().threads > cores) {
    throw TrialError({Stage::prepare, Status::over_limit, Blame::task,
                      concat("--threads ", op->workload().threads, ": this runner may use only ", cores,
                             " of its cores")});
  }
  if (measure_task.mode() == pb::MeasureTask::SURVEY) return survey(*device_, *op, announce);
  ensure(!measure_task.kernels().empty(), "a measure task has no kernel");
  pb::Result result;
  if (!measure_task.already_compared()) result = measure(measure_task, *op, announce);
  if (measure_task.mode() == pb::MeasureTask::EXECUTE) execute(task, *op, announce);
  return result;
}

const Problem& RunnerTasks::problem_of(const Operator& op) {
  const Workload workload = op.workload();
  const std::string key =
      concat(workload.task, ' ', workload.shape, ' ', workload.layout, ' ', workload.dtype, ' ',
             workload.epilogue, ' ', workload.threads, ' ', op.fingerprint());
  const Problem* kept = problems_.find(key);
  return kept != nullptr ? *kept : problems_.add(key, [&] { return Problem::seeded(op, input_seed); });
}

pb::Result RunnerTasks::measure(const pb::MeasureTask& task, const Operator& op, const Announce& announce) {
  const Problem& problem = problem_of(op);
  return measure_kernels(*device_, task, announce, [&](const Artifact& artifact) -> Contender {
    announce(Stage::load, load_limit(task, op, artifact.provider));
    const std::shared_ptr kernel = device_->load(artifact, problem);
    return {kernel, [&, kernel] {
              announce(Stage::run, task.timeout_seconds());
              const Values output = kernel->run();
              announce(Stage::compare, 0);
              return problem.compare(output);
            }};
  });
}

void RunnerTasks::execute(const pb::Task& task, const Operator& op, const Announce& announce) {
  // The user's tensors may need all the memory there is.
  problems_.clear();
  user_tasks_.free_memory();
  announce(Stage::prepare, 0);
  Inputs inputs = read_inputs(task, op);
  const std::optional<DeviceLock> lock = lock_if_timed(*device_);

  announce(Stage::load, load_limit(task.measure(), op, task.measure().kernels(0).provider()));
  const auto kernel = device_->load(from_proto(task.measure().kernels(0)), inputs);
  inputs = {};
  announce(Stage::run, task.measure().timeout_seconds());
  const Values y = kernel->run();
  announce(Stage::prepare, 0);
  write_file(task.output_path(), y.chars());
}

}  // namespace tunerd
