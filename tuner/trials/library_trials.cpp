#include "tuner/trials/library_trials.h"

#include "base/failure.h"
#include "proto/convert.h"

namespace tunerd {

LibraryTrials::LibraryTrials(const std::vector<pb::Library>& libraries) {
  // The libraries take turns, each in its own order.
  for (int rank = 0;; ++rank) {
    const size_t before = waiting_.size();
    for (const pb::Library& library : libraries) {
      if (rank < library.configs_size()) waiting_.push_back({library.configs(rank), rank == 0});
    }
    if (waiting_.size() == before) return;
  }
}

bool LibraryTrials::recall(const db::PastTrial& past) {
  if (past.provider.empty()) return true;
  if (past.of_this_job) ++given_;
  return std::erase_if(waiting_, [&](const Waiting& entry) { return entry.config == past.config; }) > 0 ||
         past.of_this_job;
}

std::optional<std::string> LibraryTrials::next(int64_t started, bool out_of_turn) {
  constexpr int64_t trials_for_each = 10;
  if (waiting_.empty()) return std::nullopt;
  const int64_t turn = waiting_.front().is_default ? 2 * given_ + 1 : trials_for_each * (given_ + 1) - 1;
  if (started < turn && !out_of_turn) return std::nullopt;
  std::string config = std::move(waiting_.front().config);
  waiting_.pop_front();
  ++given_;
  return config;
}

bool is_refusal(const pb::Trial& trial) {
  const pb::Failure& failure = trial.failure();
  return !trial.provider().empty() && failure.kind() == name_of(Status::over_limit) &&
         failure.stage() == name_of(Stage::load) && blames(failure, Blame::task);
}

}  // namespace tunerd
