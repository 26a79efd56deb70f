#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace tunerd {

// The configs that are under way in a daemon's jobs, so that two jobs on one task never both measure one.
class Reservations {
 public:
  using Ticket = std::shared_ptr<const void>;

  // Null if it is taken. It is free again when the ticket ends.
  Ticket reserve(int64_t task, const std::string& config) {
    const std::scoped_lock lock(mutex_);
    const auto [place, is_new] = taken_.emplace(task, config);
    if (!is_new) return nullptr;
    return {this, [this, held = place](const void*) {
              const std::scoped_lock releasing(mutex_);
              taken_.erase(held);
            }};
  }

 private:
  std::mutex mutex_;
  std::set<std::pair<int64_t, std::string>> taken_;
};

}  // namespace tunerd
