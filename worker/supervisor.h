#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/failure.h"
#include "base/files.h"
#include "program/process.h"
#include "proto/messages.h"

namespace tunerd {

struct ChildSpec {
  std::filesystem::path program;
  std::vector<std::string> arguments;
  int64_t memory_limit_bytes = 0;  // Zero: none.
  std::string scratch;             // Its temporary folder. Empty: ours.
  // Given these, even none, the child is confined as program/confinement.h says.
  std::optional<std::vector<std::filesystem::path>> secret_files;
  double stall_seconds = 60;  // For which a step with no limit may use no processor time.
};

// Runs tasks in a child process, which it reuses until it dies or cannot be trusted. Whatever the child does,
// the outcome is a Result. For one thread, with which the child dies.
class Supervisor {
 public:
  explicit Supervisor(ChildSpec spec);

  // Gives up, with an infrastructure failure, once `abandoned` says so.
  pb::Result run(const pb::Task& task, const std::function<bool()>& abandoned);

 private:
  void renew_confinement();
  void start();
  void end_child();
  pb::Result converse(const pb::Task& task, const std::function<bool()>& abandoned);
  pb::Result death(const pb::ChildMessage::Step& step);
  // Ends the child.
  pb::Result fail(const pb::ChildMessage::Step& step, Status kind, Blame blame, const std::string& message);
  std::string take_output();

  ChildSpec spec_;
  std::optional<Process> child_;
  Descriptor confinement_;
  Descriptor socket_;
  Descriptor output_;
  int tasks_of_child_ = 0;
  bool child_is_stuck_ = false;  // Killed, and not yet gone.
};

}  // namespace tunerd
