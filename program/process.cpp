#include "program/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "program/confinement.h"

namespace tunerd {
namespace {

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void close_from(int first) {
  constexpr long close_range_call = 436;  // The same on every architecture; older C libraries lack the name.
  if (syscall(close_range_call, first, ~0U, 0) == 0) return;
  for (int number = first; number < 4096; ++number) close(number);
}

// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become(const ProcessSpec& spec, pid_t parent, char** arguments, char** environment) {
  setsid();
  prctl(PR_SET_PDEATHSIG, spec.signal_when_orphaned);
  if (getppid() != parent) _exit(1);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  if (spec.confinement >= 0 && !enter_confinement(spec.confinement)) _exit(126);
  int first_unused = 3;
  for (const auto& [theirs, ours] : spec.descriptors) {
    dup2(ours, theirs);
    first_unused = std::max(first_unused, theirs + 1);
  }
  close_from(first_unused);
  execve(spec.program.c_str(), arguments, environment);
  _exit(127);
}

}  // namespace

std::string ExitStatus::describe() const {
  return signal != 0 ? concat("signal ", signal, " (", strsignal(signal), ")") : concat("exit code ", code);
}

Process::Process(const ProcessSpec& spec) {
  if (access(spec.program.c_str(), X_OK) != 0) throw_errno("cannot start " + spec.program.string());
  std::vector<std::string> arguments = spec.arguments;
  std::error_code ignored;
  const std::filesystem::path real_path = std::filesystem::read_symlink(spec.program, ignored);
  arguments.insert(arguments.begin(), spec.program == "/proc/self/exe" ? real_path : spec.program);
  std::vector<std::string> environment = spec.environment.value_or(current_environment());
  std::vector<char*> argument_pointers = c_strings(arguments);
  std::vector<char*> environment_pointers = c_strings(environment);

  // Moved out of the way, so that setting up one descriptor cannot overwrite the source of another.
  ProcessSpec safe = spec;
  std::vector<Descriptor> copies;
  for (auto& entry : safe.descriptors)
    entry.second = copies.emplace_back(fcntl(entry.second, F_DUPFD_CLOEXEC, 10)).get();

  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw_errno("cannot start " + spec.program.string());
  if (id_ == 0) become(safe, parent, argument_pointers.data(), environment_pointers.data());
}

Process::~Process() {
  signal(SIGKILL);
  // One that is stuck in a driver may never end.
  wait_for(std::chrono::seconds(10));
}

void Process::signal(int number) const {
  if (!status_) kill(id_, number);
}

void Process::reap(int options) {
  int status = 0;
  const pid_t ended = waitpid(id_, &status, options);
  if (ended == id_) {
    status_ = WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)}
                                  : ExitStatus{.code = WEXITSTATUS(status)};
  } else if (ended < 0 && errno != EINTR) {
    status_ = ExitStatus{.code = 1};
  }
}

std::optional<ExitStatus> Process::wait_for(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!status_) {
    reap(WNOHANG);
    if (status_ || std::chrono::steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return status_;
}

ExitStatus Process::wait() {
  while (!status_) reap(0);
  return *status_;
}

ProcessOutput run_process(ProcessSpec spec) {
  const Descriptor out = memory_file();
  const Descriptor err = memory_file();
  spec.descriptors = {{STDOUT_FILENO, out.get()}, {STDERR_FILENO, err.get()}};
  const ExitStatus status = Process(spec).wait();
  return {status, read_file(out.path()), read_file(err.path())};
}

std::filesystem::path sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace tunerd
