#include "tuner/jobs/stopping.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "proto/convert.h"
#include "tuner/trials/evaluator.h"

namespace tunerd {
namespace {

pb::Trial timed(double time_ms) {
  pb::Trial trial;
  trial.mutable_timing()->set_time_ms(time_ms);
  return trial;
}

pb::Trial failed(Status kind, Blame blame) {
  pb::Trial trial;
  *trial.mutable_failure() = to_proto(Failure{.kind = kind, .blame = blame});
  return trial;
}

int trials_until_hopeless(StoppingRule rule, const std::vector<pb::Trial>& cycle) {
  int count = 0;
  while (!rule.hopeless() && count < 100) rule.see(cycle[count++ % cycle.size()]);
  return count;
}

TEST_CASE("failures end a job only when they are alike, and more trials cannot help") {
  const pb::Trial crash = failed(Status::crash, Blame::config);
  const pb::Trial no_memory = failed(Status::over_limit, Blame::task);
  StoppingRule rule{pb::JobSpec()};
  CHECK(trials_until_hopeless(rule, {crash}) == 8);
  CHECK(trials_until_hopeless(rule, {no_memory}) == 3);
  CHECK(trials_until_hopeless(rule, {crash, failed(Status::refuted, Blame::config)}) == 100);
  rule.see(timed(1));
  CHECK(trials_until_hopeless(rule, {crash}) == 100);
  CHECK(trials_until_hopeless(rule, {no_memory}) == 8);
}

TEST_CASE("a gain must beat earlier jobs too, and a resumed job remembers its streak") {
  pb::JobSpec spec;
  spec.set_early_stopping(3);
  StoppingRule rule(spec);
  rule.recall(2, false);
  rule.recall(3, true);
  CHECK_FALSE(rule.see(timed(2.5)));
  CHECK_FALSE(rule.reason(0));
  StoppingRule stalled = rule;
  stalled.see(timed(2));
  CHECK(stalled.reason(0) == "no gain in 3 trials");
  CHECK(rule.see(timed(1)));
  CHECK_FALSE(rule.reason(0));
}

TEST_CASE("a job converges once it has long gained nothing that matters, and ends there only if asked to") {
  pb::JobSpec spec;
  spec.set_until_converged(true);
  const auto length_if_gains_end_at = [&](int last_gain) {
    StoppingRule rule(spec);
    int trials = 0;
    while (!rule.reason(0) && trials < 1000) {
      ++trials;
      rule.see(timed(std::pow(0.98, std::min(trials, last_gain)) * (1 - 1e-6 * trials)));
    }
    return std::pair(trials, rule.converged_at());
  };
  CHECK(length_if_gains_end_at(20) == std::pair(170, int64_t{170}));
  CHECK(length_if_gains_end_at(300) == std::pair(600, int64_t{600}));
  spec.set_until_converged(false);
  CHECK(length_if_gains_end_at(20) == std::pair(1000, int64_t{170}));
  spec.set_until_converged(true);
  spec.set_tuner("grid");
  CHECK(length_if_gains_end_at(20) == std::pair(1000, int64_t{0}));
}

TEST_CASE("builds do not take the cores of a kernel that is timed on the wall clock") {
  CHECK(most_trials_beside(2, 2) == 1);
  CHECK(most_trials_beside(4, 16) == 13);
  CHECK(most_trials_beside(1, 2) > 10000);
}

TEST_CASE("a job that waits to converge ends where trials yield no time, as in emulation") {
  pb::JobSpec spec;
  spec.set_until_converged(true);
  StoppingRule rule(spec);
  int trials = 0;
  for (; !rule.reason(0) && trials < 1000; ++trials) rule.see(pb::Trial());
  CHECK(trials == 150);
}

}  // namespace
}  // namespace tunerd
