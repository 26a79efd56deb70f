// The stand-in's clocks are simulated: queueing anything takes the host 5 microseconds, a tiny kernel runs
// for just over 2, and operands that the launch before did not use make it slower.

#include "runner/timing.h"

#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/runner/cuda/fresh_process.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::WithinRel;

TEST_CASE("the cost of launching stays out of a time, however many calls are timed") {
  on_stand_in({}, [] {
    const FirstGpu gpu;
    const auto kernel = gpu.load(adding_kernel());
    // The last is more than a stream can queue.
    for (const int calls : {1, 100, 3000})
      REQUIRE_THAT(kernel->time(calls, CacheMode::warm).milliseconds, WithinRel(0.002, 0.01));
  });
}

TEST_CASE("a call's time covers all of its launches") {
  on_stand_in({}, [] {
    Artifact artifact = adding_kernel();
    artifact.run_launches.resize(5, artifact.run_launches[0]);
    REQUIRE_THAT(FirstGpu().load(artifact)->time(400, CacheMode::warm).milliseconds, WithinRel(0.01, 0.01));
  });
}

TEST_CASE("cold calls run on copies of the operands") {
  on_stand_in({}, [] {
    const FirstGpu gpu;
    const auto kernel =
        gpu.load(SourceKernel{.body = "if (x[i] != i || w[i] != i) __trap(); y[i] = x[i];"}.compile());
    const double warm = kernel->time(50, CacheMode::warm).milliseconds;
    REQUIRE(kernel->time(2000, CacheMode::cold).milliseconds > 1.001 * warm);
  });
}

TEST_CASE("a clock below three quarters of normal flags the time") {
  on_stand_in({}, [] {
    const FirstGpu gpu;
    const auto kernel = gpu.load(adding_kernel());
    const auto throttled_at = [&](const char* megahertz) {
      setenv("TUNERD_STAND_IN_MEGAHERTZ", megahertz, 1);
      return time_kernel([&](int64_t calls) { return kernel->time(calls, CacheMode::warm); }, 0).throttled;
    };
    REQUIRE_FALSE(throttled_at("1130"));
    REQUIRE(throttled_at("1120"));
    REQUIRE_FALSE(throttled_at("1500"));
    // 1 is idle, 2 set by an operator, 4 a power cap, and 32 too hot.
    for (const char* fixed : {"0", "2", "3"}) {
      setenv("TUNERD_STAND_IN_CLOCK_REASONS", fixed, 1);
      REQUIRE_FALSE(throttled_at("700"));
    }
    for (const char* varying : {"1", "6"}) {
      setenv("TUNERD_STAND_IN_CLOCK_REASONS", varying, 1);
      REQUIRE(throttled_at("700"));
    }
    setenv("TUNERD_STAND_IN_CLOCK_REASONS", "32", 1);
    REQUIRE(throttled_at("1500"));
  });
}

TEST_CASE("launches that block yield an error, never a time") {
  on_stand_in({{"CUDA_LAUNCH_BLOCKING", "1"}}, [] {
    const FirstGpu gpu;
    const auto kernel = gpu.load(adding_kernel());
    REQUIRE(kernel->run()[1] == 2);
    REQUIRE_THROWS_WITH(kernel->time(1, CacheMode::warm),
                        Catch::Matchers::ContainsSubstring("CUDA_LAUNCH_BLOCKING"));
  });
}

}  // namespace
}  // namespace tunerd::testing
