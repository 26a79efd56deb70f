#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/messages.h"
#include "tuner/search/convergence.h"

namespace tunerd {

// Watches a job's trials for a reason to end before the last one.
class StoppingRule {
 public:
  explicit StoppingRule(const pb::JobSpec& spec)
      : early_stopping_(spec.early_stopping()),
        time_budget_(spec.time_budget_seconds()),
        until_converged_(spec.until_converged()),
        can_converge_(spec.tuner() != "grid") {}

  // A trial of an earlier job, or of this one before it was interrupted. A time of zero is none.
  void recall(double time_ms, bool of_this_job, bool of_library = false);
  // Returns whether it is the fastest so far.
  bool see(const pb::Trial& trial);

  // Of our own kernels, however fast a library is. Zero until one has a time.
  double own_best_ms() const { return own_best_ms_; }
  // The trial of this job at which it converged. Zero if it has not, or has gained since.
  int64_t converged_at() const { return can_converge_ ? convergence_.converged_at() : 0; }
  // Whether trials keep failing in a way that more of them will not change.
  bool hopeless() const;
  std::optional<std::string> reason(double seconds) const;

 private:
  int64_t early_stopping_;
  double time_budget_;
  bool until_converged_;
  bool can_converge_;  // A flat stretch of a grid says nothing of the rest.
  Convergence convergence_;
  double best_ms_ = 0;
  double own_best_ms_ = 0;  // The search may still be gaining while a library leads.
  int64_t trials_ = 0;
  int64_t since_gain_ = 0;
  bool any_valid_ = false;
  int64_t alike_failures_ = 0;
  bool blames_config_ = false;
  std::string failure_kind_;
};

}  // namespace tunerd
