#include "tracker/lease_table.h"

#include <algorithm>

namespace tunerd {
namespace {

void adapt_window(LeaseTable::Slot& slot, double task_seconds, double lease_seconds) {
  // The rest of a lease's time is the round trip, or more if it waited behind other leases.
  slot.round_trip_seconds = std::clamp(lease_seconds - task_seconds, 0.0, slot.round_trip_seconds);
  slot.typical_seconds +=
      (task_seconds - slot.typical_seconds) / static_cast<double>(std::min<int64_t>(slot.answers, 8));
  // Two round trips' worth, since tasks vary.
  const double extra = 2 * slot.round_trip_seconds / std::max(slot.typical_seconds, 1e-3);
  slot.window =
      static_cast<size_t>(std::min<double>(LeaseTable::smallest_window + extra, LeaseTable::largest_window));
}

}  // namespace

int LeaseTable::Work::distrust(const SlotId& slot) const {
  if (declined_by.contains(slot.worker)) return 3;
  if (failed_on.contains(slot)) return 2;
  return std::ranges::count(failed_on, slot.worker, &SlotId::worker) > 0 ? 1 : 0;
}

LeaseTable::Slot* LeaseTable::find_slot(const SlotId& id) {
  const auto worker = workers_.find(id.worker);
  return worker == workers_.end() ? nullptr : &worker->second.slots.at(id.index);
}

template <typename Change>
void LeaseTable::change_slot(const SlotId& id, Change change) {
  Slot* slot = find_slot(id);
  if (slot == nullptr) return;
  Queue& queue = queues_[slot->queue];
  queue.offers.erase({slot->leased.size(), id});
  if (queue.usable.erase(id) == 1) queue.capacity -= slot->window;
  change(*slot);
  if (!slot->usable()) return;
  queue.usable.insert(id);
  queue.capacity += slot->window;
  if (slot->leased.size() < slot->window) queue.offers.insert({slot->leased.size(), id});
}

void LeaseTable::add_worker(Id worker, const std::vector<std::string>& queues, Time now) {
  Worker& added = workers_[worker];
  added.last_heard = now;
  for (uint32_t index = 0; index < queues.size(); ++index) {
    added.slots.push_back({.queue = queues[index]});
    change_slot({worker, index}, [](const Slot&) {});
  }
}

std::vector<LeaseTable::Id> LeaseTable::remove_worker(Id worker) {
  drain_worker(worker);
  std::vector<Id> exhausted;
  for (const Slot& slot : slots_of(worker)) {
    for (const Id id : slot.leased) {
      const Work& work = work_.at(id);
      if (!work.orphaned && work.attempt < most_attempts) {
        requeue(id);
        continue;
      }
      if (!work.orphaned) exhausted.push_back(id);
      work_.erase(id);
    }
  }
  workers_.erase(worker);
  std::erase_if(newly_set_aside_, [&](const SlotId& slot) { return slot.worker == worker; });
  return exhausted;
}

void LeaseTable::drain_worker(Id worker) {
  for (uint32_t index = 0; index < slots_of(worker).size(); ++index) {
    change_slot({worker, index}, [](Slot& slot) { slot.draining = true; });
  }
}

void LeaseTable::heard_from(Id worker, Time now) {
  workers_.at(worker).last_heard = now;
}

std::vector<LeaseTable::Id> LeaseTable::silent_since(Time time) const {
  std::vector<Id> silent;
  for (const auto& [id, worker] : workers_) {
    if (worker.last_heard < time) silent.push_back(id);
  }
  return silent;
}

void LeaseTable::add_work(Id work, Id owner, const std::string& queue_name) {
  work_[work] = {.owner = owner, .queue = queue_name};
  Queue& queue = queues_[queue_name];
  Share& share = queue.shares[owner];
  if (share.waiting.empty()) {
    // Time that an owner did not ask for is not saved up.
    share.used_seconds = std::max(share.used_seconds, queue.fair_seconds);
    queue.turns.insert({share.used_seconds, owner});
  }
  share.waiting.push_back(work);
}

void LeaseTable::remove_owner(Id owner) {
  for (auto& [name, queue] : queues_) {
    const auto share = queue.shares.find(owner);
    if (share == queue.shares.end()) continue;
    for (const Id id : share->second.waiting) work_.erase(id);
    std::erase_if(queue.retries, [&](Id id) { return work_.at(id).owner == owner && work_.erase(id) == 1; });
    queue.turns.erase({share->second.used_seconds, owner});
    queue.shares.erase(share);
  }
  for (auto& [id, work] : work_) work.orphaned = work.orphaned || work.owner == owner;
}

void LeaseTable::charge(Queue& queue, Id owner, double seconds) {
  Share& share = queue.shares.at(owner);
  queue.turns.erase({share.used_seconds, owner});
  share.used_seconds += seconds;
  if (!share.waiting.empty()) queue.turns.insert({share.used_seconds, owner});
}

LeaseTable::Lease LeaseTable::lease(Id id, SlotId slot, Time now) {
  Work& work = work_.at(id);
  Queue& queue = queues_.at(work.queue);
  work.holder = slot;
  work.granted_at = now;
  // An estimate now, set right by the answer; or one owner would take every free slot at once.
  work.charged_seconds = queue.shares.at(work.owner).typical_seconds;
  charge(queue, work.owner, work.charged_seconds);
  change_slot(slot, [&](Slot& holder) { holder.leased.insert(id); });
  return {id, ++work.attempt, slot};
}

int LeaseTable::least_distrust(const Work& work) const {
  int least = 3;
  for (const SlotId& slot : queues_.at(work.queue).usable) {
    least = std::min(least, work.distrust(slot));
    if (least == 0) break;
  }
  return least;
}

void LeaseTable::grant_retries(Queue& queue, Time now, std::vector<Lease>& leases) {
  std::erase_if(queue.retries, [&](Id id) {
    const Work& work = work_.at(id);
    // Worth waiting for: a bad driver spoils every device of its host.
    const int least = least_distrust(work);
    const auto offer =
        std::ranges::find_if(queue.offers, [&](const auto& o) { return work.distrust(o.second) == least; });
    if (offer == queue.offers.end()) return false;
    leases.push_back(lease(id, offer->second, now));
    return true;
  });
}

std::vector<LeaseTable::Lease> LeaseTable::grant(Time now) {
  std::vector<Lease> leases;
  for (auto& [name, queue] : queues_) {
    if (!queue.offers.empty()) grant_retries(queue, now, leases);
    while (!queue.turns.empty() && !queue.offers.empty()) {
      const auto [used_seconds, owner] = *queue.turns.begin();
      queue.fair_seconds = std::max(queue.fair_seconds, used_seconds);
      std::deque<Id>& waiting = queue.shares.at(owner).waiting;
      const Id id = waiting.front();
      waiting.pop_front();
      leases.push_back(lease(id, queue.offers.begin()->second, now));
    }
  }
  return leases;
}

void LeaseTable::requeue(Id id) {
  Work& work = work_.at(id);
  work.holder = {};
  queues_.at(work.queue).retries.push_back(id);
}

void LeaseTable::credit_success(const Work& work) {
  for (const SlotId& id : work.failed_on) {
    change_slot(id, [&](Slot& slot) {
      if (id != work.holder && ++slot.strikes == most_strikes) newly_set_aside_.push_back(id);
    });
  }
  change_slot(work.holder, [](Slot& slot) {
    if (!slot.set_aside()) slot.strikes = 0;
  });
}

LeaseTable::Ruling LeaseTable::answer(Id worker, Id id, uint32_t attempt, Answer answer, double seconds,
                                      Time now) {
  const auto found = work_.find(id);
  if (found == work_.end() || found->second.holder.worker != worker || found->second.attempt != attempt) {
    return Ruling::stale;
  }
  Work& work = found->second;
  change_slot(work.holder, [&](Slot& slot) {
    slot.leased.erase(id);
    ++slot.answers;
    slot.busy_seconds += seconds;
    adapt_window(slot, seconds, std::chrono::duration<double>(now - work.granted_at).count());
  });
  if (work.orphaned) {
    work_.erase(found);
    return Ruling::stale;
  }
  Queue& queue = queues_.at(work.queue);
  charge(queue, work.owner, seconds - work.charged_seconds);
  queue.shares.at(work.owner).typical_seconds = std::max(seconds, 1e-6);

  if (answer == Answer::accepted) {
    credit_success(work);
  } else if (answer != Answer::deferred) {
    bool again = false;
    if (answer == Answer::declined) {
      work.declined_by.insert(worker);
      again = least_distrust(work) < 3;
    } else {
      work.failed_on.insert(work.holder);
      again = answer == Answer::retry || (least_distrust(work) < 2 && !std::exchange(work.doubted, true));
    }
    if (again && work.attempt < most_attempts) {
      requeue(id);
      return Ruling::requeued;
    }
  }
  work_.erase(found);
  return Ruling::final;
}

LeaseTable::Supply LeaseTable::supply(const std::string& queue) const {
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return {};
  return {found->second.usable.size(), found->second.capacity, found->second.shares.size()};
}

}  // namespace tunerd
