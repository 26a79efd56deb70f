#pragma once

#include <memory>
#include <string>

#include "runner/comparison.h"
#include "runner/device.h"
#include "runner/worker/kept_problems.h"
#include "runner/worker/user_tasks.h"
#include "worker/child.h"

namespace tunerd {

// Does measure tasks on one device, in a runner's child process.
class RunnerTasks {
 public:
  explicit RunnerTasks(std::unique_ptr<Device> device) : device_(std::move(device)), user_tasks_(*device_) {}

  pb::Result run(const pb::Task& task, const Announce& announce);

 private:
  const Problem& problem_of(const Operator& op);
  pb::Result measure(const pb::MeasureTask& task, const Operator& op, const Announce& announce);
  void execute(const pb::Task& task, const Operator& op, const Announce& announce);

  std::unique_ptr<Device> device_;
  UserTasks user_tasks_;
  KeptProblems<Problem> problems_;
};

}  // namespace tunerd
