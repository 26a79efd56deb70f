#pragma once

// What the tests of locks and of records share.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "tests/system/harness.h"

namespace tunerd::testing {

inline Words own_dense(const std::string& shape) {
  return {"--task", "dense", "--shape", shape, "--provider", "own"};
}

// Returns the record that is served afterwards.
inline Json tuned(const Site& site, const Words& workload, const char* trials = "1") {
  return site.ask(workload + Words{"--trials", trials}).json()["best"];
}

// The same on the stand-in driver, which is gone afterwards.
inline Json tuned_on_gpu(Site& site, const std::string& architecture, const Words& workload) {
  const Words without_gpu = site.environment;
  site.use_stand_in_gpu();
  site.environment.push_back("TUNERD_STAND_IN_ARCHITECTURE=" + architecture);
  Json record = tuned(site, workload);
  site.environment = without_gpu;
  return record;
}

inline void check_miss(const Outcome& outcome, const std::string& words) {
  CHECK(outcome.code == 3);
  CHECK_THAT(outcome.err, Catch::Matchers::ContainsSubstring(words));
}

}  // namespace tunerd::testing
