#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "db/trials.h"

namespace tunerd {

// Gives the libraries' configs their turns among a job's trials, beside the search, which never hears of
// them. After our default, every other trial is a library's default. Their other configs get one trial in
// ten.
class LibraryTrials {
 public:
  LibraryTrials() = default;
  explicit LibraryTrials(const std::vector<pb::Library>& libraries);

  // Returns whether the trial counts for this job, which one of a library that is not on offer does not.
  bool recall(const db::PastTrial& past);
  // A config whose turn it is, after `started` trials of any kind.
  std::optional<std::string> next(int64_t started, bool out_of_turn = false);
  bool lacks_a_default() const { return !waiting_.empty() && waiting_.front().is_default; }

 private:
  struct Waiting {
    std::string config;
    bool is_default;
  };

  std::deque<Waiting> waiting_;
  int64_t given_ = 0;
};

// Whether the runners have declined a library's config that was on offer. That is no trial.
bool is_refusal(const pb::Trial& trial);

}  // namespace tunerd
