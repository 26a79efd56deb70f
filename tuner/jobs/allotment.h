#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace tunerd {

// How the search of one of a model's tasks has gone, and so what another trial of it is worth.
class Prospect {
 public:
  // Compared in order: how pressing the trial is, then the milliseconds that it should save the model.
  using Claim = std::pair<int, double>;

  Prospect(double flops, int64_t calls) : flops_(flops), calls_(static_cast<double>(calls)) {}

  // One more trial, of this job or an earlier one. A time of zero is none.
  void see(bool valid, double time_ms);

  // A task with no valid kernel goes first, then one that has a trial due, as a library's default is.
  Claim claim(int64_t under_way, bool has_one_due) const;
  // Zero until a trial has a time.
  double best_ms() const { return best_ms_.empty() ? 0 : best_ms_.back(); }

 private:
  double flops_;
  double calls_;
  bool any_valid_ = false;
  std::vector<double> best_ms_;  // After each trial.
};

}  // namespace tunerd
