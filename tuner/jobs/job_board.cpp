#include "tuner/jobs/job_board.h"

#include <algorithm>

namespace tunerd {

pb::Job JobBoard::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void JobBoard::update(const std::function<void(pb::Job&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(state_);
  if (state_.state() != job_state::running) ended_.notify_all();
}

void JobBoard::wait(std::chrono::milliseconds limit) const {
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, limit, [&] { return state_.state() != job_state::running; });
}

void JobBoard::give(Order order) {
  const std::scoped_lock lock(mutex_);
  order_ = std::max(order_, order);
  ++orders_;
}

JobBoard::Order JobBoard::order() const {
  const std::scoped_lock lock(mutex_);
  return order_;
}

bool JobBoard::skips_finals() const {
  const std::scoped_lock lock(mutex_);
  return orders_ > 1;
}

}  // namespace tunerd
