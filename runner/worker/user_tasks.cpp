#include "runner/worker/user_tasks.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "proto/convert.h"
#include "runner/worker/measurement.h"
#include "schedules/user/task.h"

namespace tunerd {
namespace {

double load_limit(const pb::MeasureTask& task, const std::vector<UserArgument>& arguments) {
  int64_t bytes = 0;
  for (const UserArgument& argument : arguments) bytes += std::ssize(argument.bytes);
  return tunerd::load_limit(task, bytes / 4);
}

}  // namespace

pb::Result UserTasks::run(const pb::Task& task, const Announce& announce) {
  const pb::MeasureTask& measure = task.measure();
  ensure(!measure.kernels().empty(), "a measure task has no kernel");
  pb::Result result;
  const UserProblem* problem = problem_of(task, announce);
  if (problem == nullptr) {
    result.set_needs_kernel_data(true);
    return result;
  }
  if (!measure.already_compared()) {
    result = measure_kernels(device_, measure, announce, [&](const Artifact& artifact) -> Contender {
      announce(Stage::load, load_limit(measure, problem->arguments()));
      const std::shared_ptr kernel = device_.load_user_kernel(artifact, problem->arguments());
      return {kernel, [&, kernel] {
                announce(Stage::run, measure.timeout_seconds());
                const std::vector<std::string> outputs = kernel->run();
                announce(Stage::compare, 0);
                return problem->compare(outputs);
              }};
    });
  }
  if (measure.mode() == pb::MeasureTask::EXECUTE) execute(task, *problem, announce);
  return result;
}

const UserProblem* UserTasks::problem_of(const pb::Task& task, const Announce& announce) {
  const pb::MeasureTask& measure = task.measure();
  const user::Task user_task(from_proto(measure.workload()));
  const std::string key = user_task.fingerprint();
  if (const UserProblem* kept = problems_.find(key)) return kept;
  if (!measure.has_kernel_data()) return nullptr;
  return &problems_.add(key, [&] { return make_problem(user_task.kernel(), task, announce); });
}

UserProblem UserTasks::make_problem(const user::Kernel& kernel, const pb::Task& task,
                                    const Announce& announce) {
  const pb::MeasureTask& measure = task.measure();
  UserProblem problem(kernel, [&](const std::string& digest) {
    const auto place = std::ranges::find(measure.kernel_files(), digest) - measure.kernel_files().begin();
    ensure(place < measure.kernel_files_size() && place < task.input_paths_size(), "a task lacks a file");
    return read_file(task.input_paths(static_cast<int>(place)));
  });
  if (measure.has_trusted()) {
    try {
      problem.trust(run_once(measure, measure.trusted(), problem.arguments(), announce));
    } catch (const TrialError& error) {
      Failure failure = error.failure();
      if (failure.blame == Blame::config) failure.blame = Blame::task;
      failure.message = "the trusted config fails: " + failure.message;
      if (failure.log.starts_with(error.failure().message))
        failure.log.insert(0, "the trusted config fails: ");
      throw TrialError(failure, error.ruins_process());
    }
  }
  return problem;
}

std::vector<std::string> UserTasks::run_once(const pb::MeasureTask& task, const pb::Artifact& artifact,
                                             const std::vector<UserArgument>& arguments,
                                             const Announce& announce) {
  const std::optional<DeviceLock> lock = lock_if_timed(device_);
  announce(Stage::load, load_limit(task, arguments));
  const auto kernel = device_.load_user_kernel(from_proto(artifact), arguments);
  announce(Stage::run, task.timeout_seconds());
  std::vector<std::string> outputs = kernel->run();
  announce(Stage::prepare, 0);
  return outputs;
}

void UserTasks::execute(const pb::Task& task, const UserProblem& problem, const Announce& announce) {
  const pb::MeasureTask& measure = task.measure();
  announce(Stage::prepare, 0);
  std::vector<UserArgument> arguments = problem.arguments();
  int blob = measure.kernel_files_size();
  for (const std::string& name : measure.replaced_arguments()) {
    const auto argument = std::ranges::find(arguments, name, &UserArgument::name);
    ensure(argument != arguments.end() && blob < task.input_paths_size(), "a task lacks an input");
    argument->bytes = read_file(task.input_paths(blob++));
  }
  write_file(task.output_path(), join(run_once(measure, measure.kernels(0), arguments, announce), ""));
}

}  // namespace tunerd
