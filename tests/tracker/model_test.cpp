// Random operations go to the lease table and to a model that keeps flat lists and searches them. The table
// may choose among the leases that the model allows, and must agree with it on all else.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <optional>

#include "base/random.h"
#include "tracker/lease_table.h"

namespace tunerd {
namespace {

using Id = LeaseTable::Id;
using SlotId = LeaseTable::SlotId;
using Answer = LeaseTable::Answer;
using Ruling = LeaseTable::Ruling;
using Lease = LeaseTable::Lease;

const std::vector<std::string> queue_names{"build", "gpu"};

struct ModelSlot {
  std::string queue;
  bool draining = false;
  int strikes = 0;

  bool set_aside() const { return strikes >= LeaseTable::most_strikes; }
  bool serves(const std::string& wanted) const { return queue == wanted && !draining && !set_aside(); }
};

struct ModelWork {
  Id owner = 0;  // Zero once the owner has gone.
  std::string queue;
  uint32_t attempt = 0;
  std::optional<SlotId> holder;
  std::set<SlotId> failed_on;
  std::set<Id> declined_by;
  bool doubted = false;

  int distrust(const SlotId& slot) const {
    int most = declined_by.contains(slot.worker) ? 3 : 0;
    for (const SlotId& failed : failed_on)
      most = std::max(most, int{failed.worker == slot.worker} + int{failed == slot});
    return most;
  }
};

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : random_(seed) {}

  void step() {
    now_ += std::chrono::milliseconds(random_.below(20));
    const uint64_t dice = random_.below(100);
    if (dice < 30) {
      add_work();
    } else if (dice < 85 && !granted_.empty()) {
      answer_some_lease();
    } else if (dice < 88) {
      remove_owner();
    } else if (heard_.size() < 2 || (dice < 93 && heard_.size() < 5)) {
      add_worker();
    } else {
      trouble_a_worker();
    }
    if (random_.below(3) != 0) grant();
    compare();
  }

  // With sound workers, all that is left ends.
  void finish() {
    while (!heard_.empty()) remove_worker(heard_.begin()->first);
    add_worker(queue_names);
    for (granted_.clear(), grant(); !granted_.empty(); grant()) {
      for (const Lease& lease : std::exchange(granted_, {})) answer(lease, Answer::accepted);
    }
    REQUIRE(work_.empty());
  }

  std::map<std::string, int> seen;

 private:
  void add_work() {
    const Id id = ++last_id_;
    work_[id] = {.owner = random_.pick(owners_), .queue = random_.pick(queue_names)};
    table_.add_work(id, work_[id].owner, work_[id].queue);
  }

  void remove_owner() {
    const Id owner = std::exchange(owners_[random_.below(owners_.size())], ++last_id_);
    table_.remove_owner(owner);
    std::erase_if(work_,
                  [&](const auto& entry) { return entry.second.owner == owner && !entry.second.holder; });
    for (auto& [id, work] : work_) work.owner = work.owner == owner ? 0 : work.owner;
  }

  void add_worker(std::vector<std::string> queues = {}) {
    if (queues.empty())
      std::generate_n(std::back_inserter(queues), random_.between(1, 3),
                      [&] { return random_.pick(queue_names); });
    const Id worker = ++last_id_;
    for (uint32_t index = 0; index < queues.size(); ++index) slots_[{worker, index}] = {queues[index]};
    heard_[worker] = now_;
    table_.add_worker(worker, queues, now_);
  }

  void trouble_a_worker() {
    const Id worker = std::next(heard_.begin(), random_.between(0, std::ssize(heard_) - 1))->first;
    const uint64_t dice = random_.below(5);
    if (dice < 2) return remove_worker(worker);
    if (dice < 4) return table_.heard_from(worker, heard_[worker] = now_);
    table_.drain_worker(worker);
    for (auto& [id, slot] : slots_) slot.draining = slot.draining || id.worker == worker;
  }

  void remove_worker(Id worker) {
    std::set<Id> exhausted;
    for (auto next = work_.begin(); next != work_.end();) {
      ModelWork& work = next->second;
      const bool held = work.holder && work.holder->worker == worker;
      const bool spent = held && work.owner != 0 && work.attempt == LeaseTable::most_attempts;
      if (held) work.holder.reset();
      if (spent) exhausted.insert(next->first);
      next = spent || (held && work.owner == 0) ? work_.erase(next) : std::next(next);
    }
    std::erase_if(slots_, [&](const auto& entry) { return entry.first.worker == worker; });
    heard_.erase(worker);
    const std::vector<Id> returned = table_.remove_worker(worker);
    REQUIRE(std::set(returned.begin(), returned.end()) == exhausted);
  }

  void answer_some_lease() {
    // Some leases stay on the list, to be answered again later.
    const auto chosen = granted_.begin() + random_.between(0, std::ssize(granted_) - 1);
    const Lease lease = *chosen;
    if (random_.below(8) != 0) granted_.erase(chosen);
    const bool fails = lease.slot.worker % 3 == 0 || random_.below(6) == 0;
    const Answer failure =
        random_.pick(std::vector{Answer::retry, Answer::doubtful, Answer::declined, Answer::deferred});
    answer(lease, lease.work % 7 == 0 ? Answer::retry : fails ? failure : Answer::accepted);
  }

  void answer(const Lease& lease, Answer given) {
    const Ruling expected = rule(lease, given);
    ++seen[expected == Ruling::stale ? "stale" : expected == Ruling::final ? "final" : "requeued"];
    REQUIRE(table_.answer(lease.slot.worker, lease.work, lease.attempt, given, random_.fraction() / 5,
                          now_) == expected);
    REQUIRE(table_.take_set_aside() == std::exchange(newly_set_aside_, {}));
  }

  Ruling rule(const Lease& lease, Answer given) {
    const auto found = work_.find(lease.work);
    if (found == work_.end() || found->second.holder != lease.slot || found->second.attempt != lease.attempt)
      return Ruling::stale;
    ModelWork work = work_.extract(found).mapped();
    if (work.owner == 0) return Ruling::stale;
    if (given == Answer::deferred) return Ruling::final;
    if (given == Answer::accepted) {
      credit(work, lease.slot);
      return Ruling::final;
    }
    if (given == Answer::declined) {
      work.declined_by.insert(lease.slot.worker);
      if (least_distrust(work) == 3) return Ruling::final;
    } else {
      work.failed_on.insert(lease.slot);
    }
    if (given == Answer::doubtful && (least_distrust(work) >= 2 || std::exchange(work.doubted, true)))
      return Ruling::final;
    if (work.attempt == LeaseTable::most_attempts) {
      ++seen["exhausted"];
      return Ruling::final;
    }
    work.holder.reset();
    work_[lease.work] = work;
    return Ruling::requeued;
  }

  void credit(const ModelWork& work, const SlotId& winner) {
    for (auto& [id, slot] : slots_) {
      if (id == winner) {
        if (!slot.set_aside()) slot.strikes = 0;
      } else if (work.failed_on.contains(id) && ++slot.strikes == LeaseTable::most_strikes) {
        newly_set_aside_.push_back(id);
        ++seen["set aside"];
      }
    }
  }

  int least_distrust(const ModelWork& work) const {
    int least = 3;
    for (const auto& [id, slot] : slots_)
      least = slot.serves(work.queue) ? std::min(least, work.distrust(id)) : least;
    return least;
  }

  std::set<Id> leased_to(const SlotId& slot) const {
    std::set<Id> leased;
    for (const auto& [id, work] : work_) {
      if (work.holder == slot) leased.insert(id);
    }
    return leased;
  }

  size_t window_of(const SlotId& slot) const { return table_.slots_of(slot.worker).at(slot.index).window; }

  bool may_lease(const ModelWork& work, const SlotId& slot) const {
    return !work.holder && slots_.at(slot).serves(work.queue) &&
           work.distrust(slot) == least_distrust(work) && leased_to(slot).size() < window_of(slot);
  }

  void grant() {
    for (const Lease& lease : table_.grant(now_)) {
      ModelWork& work = work_.at(lease.work);
      REQUIRE(may_lease(work, lease.slot));
      REQUIRE(lease.attempt == ++work.attempt);
      work.holder = lease.slot;
      granted_.push_back(lease);
    }
    const auto could_be_leased = [&](const auto& work) {
      return std::ranges::any_of(slots_,
                                 [&](const auto& slot) { return may_lease(work.second, slot.first); });
    };
    REQUIRE(std::ranges::none_of(work_, could_be_leased));
  }

  void compare() const {
    std::map<std::string, LeaseTable::Supply> supplies;
    for (const auto& [id, slot] : slots_) {
      REQUIRE(table_.slots_of(id.worker).at(id.index).leased == leased_to(id));
      if (!slot.serves(slot.queue)) continue;
      ++supplies[slot.queue].slots;
      supplies[slot.queue].leases += window_of(id);
    }
    for (const std::string& queue : queue_names) {
      REQUIRE(table_.supply(queue).slots == supplies[queue].slots);
      REQUIRE(table_.supply(queue).leases == supplies[queue].leases);
    }
    const auto cutoff = now_ - std::chrono::milliseconds(300);
    std::set<Id> silent;
    for (const auto& [worker, time] : heard_) {
      if (time < cutoff) silent.insert(worker);
    }
    const std::vector<Id> found = table_.silent_since(cutoff);
    REQUIRE(std::set(found.begin(), found.end()) == silent);
  }

  Random random_;
  LeaseTable table_;
  LeaseTable::Time now_;
  std::vector<Id> owners_{1, 2, 3};
  Id last_id_ = 3;
  std::map<Id, ModelWork> work_;
  std::map<SlotId, ModelSlot> slots_;
  std::map<Id, LeaseTable::Time> heard_;
  std::vector<Lease> granted_;
  std::vector<SlotId> newly_set_aside_;
};

TEST_CASE("the lease table agrees with a simple model") {
  std::map<std::string, int> seen;
  for (uint64_t seed = 1; seed <= 16; ++seed) {
    CAPTURE(seed);
    Simulation simulation(seed);
    for (int step = 0; step < 600; ++step) simulation.step();
    simulation.finish();
    for (const auto& [event, count] : simulation.seen) seen[event] += count;
  }
  for (const char* event : {"stale", "final", "requeued", "set aside", "exhausted"}) {
    CAPTURE(event);
    CHECK(seen[event] > 0);
  }
}

}  // namespace
}  // namespace tunerd
