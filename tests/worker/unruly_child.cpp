// A worker's child that does what the task's config says, in the midst of running a kernel.

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <iostream>

#include "worker/child.h"

namespace tunerd {
namespace {

// A killed process is not gone for its parent while it has a tracer. Gives the tracer's id.
pid_t start_tracer() {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return 0;
  pid_t tracer = 0;
  if (fork() == 0) {
    if (ptrace(PTRACE_SEIZE, getppid(), nullptr, nullptr) == 0) tracer = getpid();
    if (write(ends[1], &tracer, sizeof tracer) > 0 && tracer != 0) sleep(30);
    _exit(0);
  }
  return read(ends[0], &tracer, sizeof tracer) > 0 ? tracer : 0;
}

pb::Result obey(const pb::Task& task, const Announce& announce) {
  const std::string& order = task.build().config();
  if (order == "hang in a driver") pause();
  if (order != "crash early") announce(Stage::run, order == "hang" ? 0.2 : 100);
  if (order == "crash") std::cerr << std::string(1 << 20, 'x') << "last words \xff";
  if (order.starts_with("crash")) std::abort();
  const std::string hoard(order == "hoard" ? 256 << 20 : 0, 'x');
  if (order == "hang" || !hoard.empty()) pause();
  if (order == "be killed") raise(SIGKILL);
  if (order == "ruin") throw TrialError({Stage::run, Status::crash, Blame::config, "a stray write"}, true);
  pb::Result result;
  (*result.mutable_counters())["process"] = getpid();
  if (order == "be traced") (*result.mutable_counters())["tracer"] = start_tracer();
  if (order.starts_with("read "))
    (*result.mutable_counters())["read"] = std::ifstream(order.substr(5)).get() >= 0;
  return result;
}

}  // namespace
}  // namespace tunerd

int main() {
  tunerd::serve_worker(tunerd::obey);
}
