#pragma once

#include <string>

#include "runner/user_problem.h"
#include "runner/worker/kept_problems.h"
#include "worker/child.h"

namespace tunerd {

// Does the measure tasks of users' own kernels on one device, which must outlive it.
class UserTasks {
 public:
  explicit UserTasks(Device& device) : device_(device) {}

  pb::Result run(const pb::Task& task, const Announce& announce);
  void free_memory() { problems_.clear(); }

 private:
  // Null if it is not kept, and the task came without the makings of it.
  const UserProblem* problem_of(const pb::Task& task, const Announce& announce);
  UserProblem make_problem(const user::Kernel& kernel, const pb::Task& task, const Announce& announce);
  std::vector<std::string> run_once(const pb::MeasureTask& task, const pb::Artifact& artifact,
                                    const std::vector<UserArgument>& arguments, const Announce& announce);
  void execute(const pb::Task& task, const UserProblem& problem, const Announce& announce);

  Device& device_;
  KeptProblems<UserProblem> problems_;
};

}  // namespace tunerd
