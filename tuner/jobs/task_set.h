#pragma once

#include <memory>
#include <vector>

#include "tuner/jobs/task_search.h"

namespace tunerd {

// The searches of one job. They share its place in the pool, and each trial goes to the one that is expected
// to cut the sum of their times most. For one thread.
class TaskSet {
 public:
  struct Member {
    size_t part = 0;
    std::unique_ptr<TaskSearch> search;
  };

  // The request may be that of any of its tasks.
  TaskSet(const Services& services, Reservations& reservations, const pb::JobSpec& spec,
          const Request& request, const pb::Device& device);

  void add(Tuning tuning, size_t part, int64_t calls);

  void review(double seconds);
  // Fills the pool, with no more under way than the trials that are left.
  void start_trials(int64_t trials_left);
  // Those that have ended, waiting a moment for the first.
  std::deque<Evaluation> finished() { return evaluator_->finished(); }
  // Once the trial is on disk.
  void learn(const Evaluation& evaluation);
  // Drops the trials under way.
  void close();

  const std::vector<Member>& members() const { return members_; }
  const Member& member_of(const Evaluation& evaluation) const { return members_[evaluation.tag]; }
  int64_t under_way() const;
  // The worker that is lacking, if any.
  std::string lack() const { return evaluator_->lack(Evaluator::Depth::time); }
  // Why most of them have ended. Nothing while one goes on.
  std::optional<std::string> reason() const;

 private:
  std::optional<size_t> next_turn(const std::vector<bool>& passed);

  const Services& services_;
  Reservations& reservations_;
  const pb::JobSpec& spec_;
  std::optional<Evaluator> evaluator_;
  std::vector<Member> members_;
  size_t turn_ = 0;
  int64_t left_in_turn_ = 0;
};

}  // namespace tunerd
