#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "proto/messages.h"

namespace tunerd {

// What a running job shows to its watchers, and what they ask of it. Thread-safe.
class JobBoard {
 public:
  // Later ones overrule earlier ones.
  enum class Order {
    carry_on,
    interrupt,  // Hold the finals, and let the same command resume the job.
    cancel,     // Hold the finals, and end for good.
  };

  explicit JobBoard(pb::Job state) : state_(std::move(state)) {}

  pb::Job state() const;
  void update(const std::function<void(pb::Job&)>& change);
  // Returns early if the job ends.
  void wait(std::chrono::milliseconds limit) const;

  // A second order skips the finals.
  void give(Order order);
  Order order() const;
  bool skips_finals() const;

  // The daemon is stopping. The job stays running in the database, for the next one to take up.
  std::atomic<bool> suspended = false;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable ended_;
  pb::Job state_;
  Order order_ = Order::carry_on;
  int orders_ = 0;
};

}  // namespace tunerd
