#pragma once

// A driver reads its settings once, and a sticky error lasts, so each scenario needs a process of its own.

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <iostream>
#include <map>

#include "runner/cuda/cuda_device.h"
#include "tests/runner/cuda_source.h"
#include "tests/support/fork.h"

namespace tunerd::testing {

using Environment = std::map<std::string, std::string>;

// Returns the status that waitpid() gives. The scenario asserts with REQUIRE, since only what throws is seen.
inline int status_on_stand_in(const Environment& settings, const std::function<void()>& scenario) {
  std::cout.flush();
  Fork child([&] {
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_LAUNCH_BLOCKING");
    setenv("TUNERD_CUDA_DRIVER", TUNERD_STAND_IN, 1);
    for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
    try {
      scenario();
      return 0;
    } catch (const std::exception& error) {
      std::cout << "unexpected exception: " << error.what() << '\n' << std::flush;
    } catch (...) {
      std::cout.flush();
    }
    return 1;
  });
  return child.wait();
}

inline void on_stand_in(const Environment& settings, const std::function<void()>& scenario) {
  CHECK(status_on_stand_in(settings, scenario) == 0);
}

// The first GPU, for kernels on three small tensors.
struct FirstGpu {
  static constexpr int64_t elements = 64;

  std::unique_ptr<LoadedKernel> load(const Artifact& artifact) const {
    return device->load(artifact, {counting(elements), counting(elements), elements});
  }

  TrialError error_from(const Artifact& artifact) const {
    const std::optional<TrialError> error = error_of([&] { load(artifact)->run(); });
    REQUIRE(error);
    return *error;
  }

  std::unique_ptr<Device> device = open_cuda_device(list_cuda_devices().at(0).identity);
};

inline Artifact adding_kernel() {
  return SourceKernel{.body = "y[i] = x[i] + w[i];"}.compile();
}

}  // namespace tunerd::testing
