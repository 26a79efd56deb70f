#include "tuner/jobs/allotment.h"

#include <algorithm>
#include <cmath>

namespace tunerd {
namespace {

// After this many, a task that keeps failing takes its turn like any other.
constexpr int64_t most_urgent_trials = 8;
// Shares of a task's time that twice the trials should save: where the last doubling saved nothing, and at
// most.
constexpr double least_gain = 0.06;
constexpr double most_gain = 0.3;
// The first trials survey the space, so their gains say little about the next.
constexpr int64_t opening_trials = 16;
// For a task with no time, as in emulation.
constexpr double assumed_flops_a_millisecond = 1e8;

}  // namespace

void Prospect::see(bool valid, double time_ms) {
  any_valid_ = any_valid_ || valid;
  const double before = best_ms();
  best_ms_.push_back(time_ms > 0 && (before == 0 || time_ms < before) ? time_ms : before);
}

Prospect::Claim Prospect::claim(int64_t under_way, bool has_one_due) const {
  const int64_t trials = std::ssize(best_ms_);
  const double earlier_ms = trials < opening_trials ? 0 : best_ms_[trials / 2];
  const double gain =
      earlier_ms > 0 ? std::min(least_gain + std::log(earlier_ms / best_ms()), most_gain) : most_gain;
  const double time_ms = best_ms() > 0 ? best_ms() : flops_ / assumed_flops_a_millisecond;
  const double saving = calls_ * time_ms * gain / static_cast<double>(trials + under_way + opening_trials);
  if (trials == 0) return {3, saving};
  if (!any_valid_ && trials + under_way < most_urgent_trials) return {2, saving};
  return {has_one_due ? 1 : 0, saving};
}

}  // namespace tunerd
