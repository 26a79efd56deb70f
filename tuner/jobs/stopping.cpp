#include "tuner/jobs/stopping.h"

#include "base/text.h"
#include "proto/convert.h"

namespace tunerd {

namespace {

bool improves(double& best_ms, double time_ms) {
  const bool gained = time_ms > 0 && (best_ms == 0 || time_ms < best_ms);
  if (gained) best_ms = time_ms;
  return gained;
}

}  // namespace

void StoppingRule::recall(double time_ms, bool of_this_job, bool of_library) {
  const bool gained = improves(best_ms_, time_ms);
  if (!of_library) improves(own_best_ms_, time_ms);
  if (!of_this_job) return;
  ++trials_;
  convergence_.see(own_best_ms_);
  any_valid_ = any_valid_ || time_ms > 0;
  since_gain_ = gained ? 0 : since_gain_ + 1;
}

bool StoppingRule::see(const pb::Trial& trial) {
  recall(trial.timing().time_ms(), true, !trial.provider().empty());
  if (trial.has_failure()) {
    const pb::Failure& failure = trial.failure();
    const std::string kind = concat(failure.kind(), ' ', failure.blame());
    alike_failures_ = kind == failure_kind_ ? alike_failures_ + 1 : 1;
    failure_kind_ = kind;
    blames_config_ = blames(failure, Blame::config);
  } else {
    any_valid_ = true;
    alike_failures_ = 0;
  }
  return since_gain_ == 0;
}

bool StoppingRule::hopeless() const {
  constexpr int64_t enough_for_the_configs = 8;
  constexpr int64_t enough_for_anything_else = 3;
  if (blames_config_) return !any_valid_ && alike_failures_ >= enough_for_the_configs;
  return alike_failures_ >= (any_valid_ ? enough_for_the_configs : enough_for_anything_else);
}

std::optional<std::string> StoppingRule::reason(double seconds) const {
  if (hopeless()) return concat(alike_failures_, " trials in a row failed alike");
  if (early_stopping_ > 0 && since_gain_ >= early_stopping_)
    return concat("no gain in ", since_gain_, " trials");
  if (until_converged_ && converged_at() > 0)
    return "it has converged, so more trials are unlikely to gain much";
  if (until_converged_ && own_best_ms_ == 0 && trials_ >= Convergence::patience)
    return concat(trials_, " trials gave none of our kernels a time, so there is nothing to converge on");
  // However short the budget, the default config gets its turn.
  if (time_budget_ > 0 && seconds >= time_budget_ && trials_ > 0)
    return concat("the time budget of ", time_budget_, " s is spent");
  return std::nullopt;
}

}  // namespace tunerd
