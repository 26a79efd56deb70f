#include "worker/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "base/text.h"
#include "program/confinement.h"
#include "program/process_status.h"
#include "proto/convert.h"
#include "worker/frames.h"

namespace tunerd {
namespace {

using Clock = std::chrono::steady_clock;

// Compilers and drivers leak a little with each kernel.
constexpr int tasks_for_one_child = 500;
constexpr double watch_interval_seconds = 0.1;
// A child that stalls in the middle of a message counts as gone after this long.
constexpr timeval frame_timeout{30, 0};
constexpr size_t longest_output = size_t{48} << 20;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Only what compilers and drivers need. Above all, no secrets.
std::vector<std::string> child_environment(const std::string& scratch) {
  constexpr std::array allowed{"CUDA_",
                               "NVIDIA_",
                               "LD_LIBRARY_PATH=",
                               "TMPDIR=",
                               "TUNERD_NVRTC=",
                               "TUNERD_CUDA_DRIVER=",
                               "TUNERD_PLUGINS=",
                               "TUNERD_LIBRARIES=",
                               "TUNERD_STAND_IN_",
                               "TUNERD_LOCK_DIR=",
                               "ASAN_OPTIONS=",
                               "UBSAN_OPTIONS="};
  std::vector<std::string> entries = current_environment();
  std::erase_if(entries, [&](const std::string& entry) {
    return std::ranges::none_of(allowed, [&](const char* prefix) { return entry.starts_with(prefix); });
  });
  // Of two entries for one name, the first counts.
  if (!scratch.empty()) entries.insert(entries.begin(), "TMPDIR=" + scratch);
  return entries;
}

bool is_building(const pb::ChildMessage::Step& step) {
  return step.stage() == name_of(Stage::lower) || step.stage() == name_of(Stage::verify) ||
         step.stage() == name_of(Stage::compile);
}

bool is_the_kernels(const pb::ChildMessage::Step& step) {
  return step.limit_seconds() > 0 && step.stage() != name_of(Stage::prepare);
}

std::string overrun_of(const pb::ChildMessage::Step& step) {
  if (is_building(step)) return concat("building the kernel took more than ", step.limit_seconds(), " s");
  const bool is_one_call = step.stage() == name_of(Stage::run);
  return concat(
      step.stage() == name_of(Stage::load) ? "loading the kernel and packing its weights did not end"
                                           : "the kernel did not return",
      " within ", step.limit_seconds(), is_one_call ? " s" : " s (--timeout and an allowance for this stage)",
      "; --timeout raises the limit");
}

// What faulty code brings upon itself, as against what an operator or the system sends.
bool is_fault(int signal) {
  return std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}, signal) >
         0;
}

}  // namespace

Supervisor::Supervisor(ChildSpec spec) : spec_(std::move(spec)) {
  renew_confinement();
}

// New rules admit new files. But those would include a secret that has been renamed, so then the old ones
// stay.
void Supervisor::renew_confinement() {
  const auto is_there = [](const std::filesystem::path& file) { return access(file.c_str(), F_OK) == 0; };
  if (spec_.secret_files && (!confinement_ || std::ranges::all_of(*spec_.secret_files, is_there)))
    confinement_ = confinement_hiding(*spec_.secret_files);
}

void Supervisor::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot make a socket pair");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &frame_timeout, sizeof frame_timeout);
  output_ = memory_file();
  fcntl(output_.get(), F_SETFL, O_APPEND);
  renew_confinement();
  child_.emplace(ProcessSpec{.program = spec_.program,
                             .arguments = spec_.arguments,
                             .environment = child_environment(spec_.scratch),
                             .descriptors = {{STDOUT_FILENO, output_.get()},
                                             {STDERR_FILENO, output_.get()},
                                             {child_socket, theirs.get()}},
                             .confinement = confinement_.get()});
  tasks_of_child_ = 0;
}

void Supervisor::end_child() {
  if (!child_) return;
  child_->signal(SIGKILL);
  const std::chrono::duration<double> patience(std::min(spec_.stall_seconds, 10.0));
  child_is_stuck_ = !child_->wait_for(std::chrono::ceil<std::chrono::milliseconds>(patience));
  if (!child_is_stuck_) child_.reset();
}

pb::Result Supervisor::run(const pb::Task& task, const std::function<bool()>& abandoned) {
  const auto started = Clock::now();
  pb::Result result;
  try {
    if (child_ && (child_is_stuck_ || child_->wait_for({}) || tasks_of_child_ >= tasks_for_one_child))
      end_child();
    // It may hold the device's lock, for which a new child would wait for ever.
    if (child_is_stuck_) {
      throw std::system_error(std::make_error_code(std::errc::device_or_resource_busy),
                              concat("the worker's child process ", child_->id(),
                                     " was killed but has not ended, most likely in a driver"));
    }
    if (!child_) start();
    ++tasks_of_child_;
    result = converse(task, abandoned);
    const std::string output = take_output();
    if (result.has_failure() && !output.empty()) {
      std::string& log = *result.mutable_failure()->mutable_log();
      log += concat(log.empty() ? "" : "\n", "output of the process:\n", valid_utf8(output));
    }
  } catch (const std::system_error& error) {
    if (!child_is_stuck_) end_child();
    *result.mutable_failure() = to_proto(Failure{.message = error.what()});
  }
  result.set_seconds(seconds_since(started));
  return result;
}

pb::Result Supervisor::converse(const pb::Task& task, const std::function<bool()>& abandoned) {
  pb::ChildMessage::Step step;
  step.set_stage(name_of(Stage::prepare));
  if (!write_frame(socket_.get(), task)) return death(step);

  double spent = 0;
  double frozen_for = 0;
  double idle_for = 0;
  double worked = 0;
  while (true) {
    const double limit = step.limit_seconds();
    const double slice =
        limit > 0 ? std::clamp(limit - spent, 0.0, watch_interval_seconds) : watch_interval_seconds;
    pollfd readable{socket_.get(), POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(std::ceil(slice * 1e3))) > 0) {
      pb::ChildMessage message;
      if (!read_frame(socket_.get(), message)) return death(step);
      if (message.has_result()) {
        if (message.ruined()) end_child();
        return message.result();
      }
      step = message.step();
      spent = idle_for = 0;
    } else if (is_frozen(child_->id())) {
      frozen_for += watch_interval_seconds;
      if (frozen_for > 5) {
        return fail(step, Status::infrastructure, Blame::infrastructure,
                    "the child process was stopped from outside");
      }
    } else {
      // Slices are summed, not read off the clock, so that a pause of the whole worker is not the kernel's
      // time.
      spent += slice;
      if (limit == 0) {
        const double before = std::exchange(worked, processor_seconds(child_->id()));
        idle_for = worked == before ? idle_for + slice : 0;
      }
      if (idle_for >= spec_.stall_seconds || (limit > 0 && spent >= limit && !is_the_kernels(step))) {
        return fail(step, Status::infrastructure, Blame::infrastructure,
                    concat("the worker's child process has hung for ", std::round(std::max(idle_for, limit)),
                           " s outside any kernel, most likely in a driver"));
      }
      if (limit > 0 && spent >= limit) return fail(step, Status::timeout, Blame::config, overrun_of(step));
    }
    if (spec_.memory_limit_bytes > 0 && resident_bytes(child_->id()) > spec_.memory_limit_bytes) {
      return fail(step, Status::over_limit, Blame::task,
                  concat("the task needs more than the worker's --memory-limit of ",
                         format_bytes(static_cast<double>(spec_.memory_limit_bytes))));
    }
    if (abandoned()) return fail(step, Status::infrastructure, Blame::infrastructure, "the lease has ended");
  }
}

pb::Result Supervisor::death(const pb::ChildMessage::Step& step) {
  const auto status = child_->wait_for(std::chrono::seconds(5));
  const std::string how = status ? "ended with " + status->describe() : "stopped answering";
  if (!is_the_kernels(step) || !status || (status->signal != 0 && !is_fault(status->signal))) {
    return fail(step, Status::infrastructure, Blame::infrastructure, "the worker's child process " + how);
  }
  return is_building(step) ? fail(step, Status::compile_error, Blame::config, "the compiler " + how)
                           : fail(step, Status::crash, Blame::config, "the kernel " + how);
}

pb::Result Supervisor::fail(const pb::ChildMessage::Step& step, Status kind, Blame blame,
                            const std::string& message) {
  end_child();
  pb::Result result;
  *result.mutable_failure() = to_proto(Failure{.kind = kind, .blame = blame, .message = message});
  result.mutable_failure()->set_stage(step.stage());
  return result;
}

std::string Supervisor::take_output() {
  const auto size = static_cast<size_t>(std::max<off_t>(lseek(output_.get(), 0, SEEK_END), 0));
  std::string output(std::min(size, longest_output), '\0');
  if (pread(output_.get(), output.data(), output.size(), 0) < 0 || ftruncate(output_.get(), 0) != 0) {
    throw_errno("cannot read the child's output");
  }
  if (size > longest_output)
    output += concat("\n[", size - longest_output, " more bytes are past the limit of 48 MiB]");
  return output;
}

}  // namespace tunerd
