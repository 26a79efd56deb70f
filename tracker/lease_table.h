#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tunerd {

// Decides which slot of which worker does which work. It does no I/O, reads no clock and takes no lock.
//
// Work waits in a named queue, and a slot serves one queue. Owners (jobs) get equal shares of a queue's time.
class LeaseTable {
 public:
  using Id = uint64_t;
  using Time = std::chrono::steady_clock::time_point;

  // A slot holds one lease to work on and one in reserve. Where its tasks are shorter than the round trip to
  // it, it holds more, so that it never waits for the network.
  static constexpr size_t smallest_window = 2;
  static constexpr size_t largest_window = 64;
  static constexpr uint32_t most_attempts = 10;
  // A slot is set aside after failing this often in a row at work that another slot then did.
  static constexpr int most_strikes = 3;

  struct SlotId {
    Id worker = 0;
    uint32_t index = 0;
    auto operator<=>(const SlotId&) const = default;
  };

  struct Lease {
    Id work = 0;
    uint32_t attempt = 0;
    SlotId slot;
  };

  enum class Answer {
    accepted,  // A success, or a failure that would be the same anywhere.
    doubtful,  // A failure that a faulty device could also cause. Another slot, if there is one, gets a try.
    retry,     // The infrastructure's fault.
    declined,  // A sound worker lacks what the work needs. The other workers are asked in turn.
    deferred,  // The worker asks for more before it tries. That says nothing of any slot.
  };

  enum class Ruling {
    stale,  // The lease had ended, or its owner had. Ignore the answer.
    final,  // The work is over, with this answer.
    requeued,
  };

  struct Slot {
    std::string queue;
    std::set<Id> leased;
    size_t window = smallest_window;
    bool draining = false;
    int strikes = 0;
    int64_t answers = 0;
    double busy_seconds = 0;
    double typical_seconds = 0;
    double round_trip_seconds = std::numeric_limits<double>::infinity();

    bool set_aside() const { return strikes >= most_strikes; }
    bool usable() const { return !draining && !set_aside(); }
  };

  // Of one queue.
  struct Supply {
    size_t slots = 0;   // The usable ones.
    size_t leases = 0;  // That those can hold together.
    size_t owners = 0;
  };

  // With one slot for each entry of `queues`.
  void add_worker(Id worker, const std::vector<std::string>& queues, Time now);
  // Requeues its work. Returns the work that has had its last attempt.
  std::vector<Id> remove_worker(Id worker);
  void drain_worker(Id worker);
  void heard_from(Id worker, Time now);
  std::vector<Id> silent_since(Time time) const;

  void add_work(Id work, Id owner, const std::string& queue);
  // Work that is leased keeps its slot busy until it is answered, and that answer is stale.
  void remove_owner(Id owner);

  // All the leases that have become possible.
  std::vector<Lease> grant(Time now);
  Ruling answer(Id worker, Id work, uint32_t attempt, Answer answer, double seconds, Time now);
  // The slots that have been set aside since the last call.
  std::vector<SlotId> take_set_aside() { return std::exchange(newly_set_aside_, {}); }

  const std::vector<Slot>& slots_of(Id worker) const { return workers_.at(worker).slots; }
  Supply supply(const std::string& queue) const;

 private:
  struct Worker {
    std::vector<Slot> slots;
    Time last_heard;
  };

  struct Work {
    Id owner = 0;
    std::string queue;
    uint32_t attempt = 0;
    SlotId holder;
    Time granted_at;
    std::set<SlotId> failed_on;
    std::set<Id> declined_by;
    bool doubted = false;
    bool orphaned = false;
    double charged_seconds = 0;

    // 3 for a worker that has declined it, 2 for a slot that has failed at it, 1 for the other slots of that
    // slot's worker, and else 0.
    int distrust(const SlotId& slot) const;
  };

  struct Share {
    std::deque<Id> waiting;
    double used_seconds = 0;
    double typical_seconds = 1e-3;
  };

  struct Queue {
    std::map<Id, Share> shares;             // By owner.
    std::set<std::pair<double, Id>> turns;  // The owners with waiting work, by time used.
    double fair_seconds = 0;                // What the owner served last had used.
    std::vector<Id> retries;                // Served first.
    std::set<SlotId> usable;
    size_t capacity = 0;                         // The sum of their windows.
    std::set<std::pair<size_t, SlotId>> offers;  // Those with room, by their number of leases.
  };

  Slot* find_slot(const SlotId& id);
  // Keeps the queue's view of its slots true across a change to the slot.
  template <typename Change>
  void change_slot(const SlotId& id, Change change);
  void charge(Queue& queue, Id owner, double seconds);
  int least_distrust(const Work& work) const;
  void grant_retries(Queue& queue, Time now, std::vector<Lease>& leases);
  Lease lease(Id work, SlotId slot, Time now);
  void requeue(Id work);
  void credit_success(const Work& work);

  std::unordered_map<Id, Worker> workers_;
  std::unordered_map<Id, Work> work_;
  std::map<std::string, Queue> queues_;
  std::vector<SlotId> newly_set_aside_;
};

}  // namespace tunerd
