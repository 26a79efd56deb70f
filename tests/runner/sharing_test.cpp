// Several users of one device: the lock between runners, and samples that something else disturbs.

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "runner/timing.h"
#include "runner/worker/device_lock.h"
#include "tests/support/fork.h"

namespace tunerd {
namespace {

using namespace std::chrono_literals;
using testing::Fork;

struct LockFolder : TemporaryFolder {
  LockFolder() { setenv("TUNERD_LOCK_DIR", path().c_str(), 1); }
};

int hold_and_freeze() {
  const DeviceLock lock("gpu");
  raise(SIGSTOP);
  return lock.is_shared() ? 0 : 1;
}

bool take_turns() {
  void* shared =
      mmap(nullptr, sizeof(std::atomic<int>), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  auto& users = *new (shared) std::atomic<int>(0);
  const auto measure = [&] {
    int overlaps = 0;
    for (int turn = 0; turn < 25; ++turn) {
      const DeviceLock lock("gpu");
      overlaps += users++;
      std::this_thread::sleep_for(1ms);
      --users;
    }
    return overlaps;
  };
  Fork first(measure);
  Fork second(measure);
  Fork third(measure);
  return first.wait() == 0 && second.wait() == 0 && third.wait() == 0;
}

TEST_CASE("runners of one host never hold a device at once") {
  const LockFolder folder;
  const DeviceLock other("another-gpu");
  CHECK(take_turns());
}

TEST_CASE("a frozen holder of a device stalls nobody, and learns on waking that it is not alone") {
  const LockFolder folder;
  Fork frozen(hold_and_freeze);
  frozen.await_stop();
  CHECK(take_turns());
  const DeviceLock lock("gpu");
  CHECK_FALSE(lock.is_shared());
  frozen.wake();
  CHECK(frozen.wait() == 0);
}

TEST_CASE("a disturbed sample is taken again") {
  int taken = 0;
  const Timing timing = time_kernel(
      [&](int64_t) {
        ++taken;
        return Sample{taken == 4 || taken == 5 ? 9.0 : 1.0};
      },
      0);
  CHECK(timing.samples == std::vector(5, 1.0));
  CHECK_FALSE(timing.throttled);
}

TEST_CASE("a disturbance that lasts is flagged") {
  int taken = 0;
  CHECK(time_kernel([&](int64_t) { return Sample{++taken > 4 ? 9.0 : 1.0}; }, 0).throttled);
}

}  // namespace
}  // namespace tunerd
