#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <functional>
#include <utility>

namespace tunerd::testing {

// A forked process, which exits with what its function returns.
class Fork {
 public:
  explicit Fork(const std::function<int()>& body) : id_(fork()) {
    if (id_ == 0) _exit(body());
    REQUIRE(id_ > 0);
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() {
    if (id_ > 0 && kill(id_, SIGKILL) == 0) waitpid(id_, nullptr, 0);
  }

  void await_stop() const { waitpid(id_, nullptr, WUNTRACED); }
  void wake() const { kill(id_, SIGCONT); }
  // The status that waitpid() gives.
  int wait() {
    const pid_t child = std::exchange(id_, 0);
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
  }

 private:
  pid_t id_;
};

}  // namespace tunerd::testing
