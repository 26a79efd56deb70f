#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <string>

namespace tunerd {

// Inputs with their references. They are computed once for a workload, and kept while jobs take turns on the
// device.
template <typename Problem>
class KeptProblems {
 public:
  // Null if it is not kept.
  const Problem* find(const std::string& key) {
    const auto found = std::ranges::find(latest_first_, key, &Entry::first);
    if (found == latest_first_.end()) return nullptr;
    latest_first_.splice(latest_first_.begin(), latest_first_, found);
    return &found->second;
  }

  // Old ones go before the new one is made, so that they never need memory together.
  const Problem& add(const std::string& key, const auto& make) {
    int64_t bytes = 0;
    latest_first_.remove_if([&](const Entry& entry) {
      return (bytes += static_cast<int64_t>(entry.second.bytes())) > most_bytes;
    });
    return latest_first_.emplace_front(key, make()).second;
  }

  void clear() { latest_first_.clear(); }

 private:
  using Entry = std::pair<std::string, Problem>;
  static constexpr int64_t most_bytes = int64_t{1} << 30;

  std::list<Entry> latest_first_;
};

}  // namespace tunerd
