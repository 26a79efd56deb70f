#include "tracker/tracker.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "program/log.h"
#include "proto/convert.h"

namespace tunerd {
namespace {

using Clock = std::chrono::steady_clock;

LeaseTable::Answer judge(const Work& work, pb::Result& result) {
  if (work.ask_another && work.ask_another(result)) return LeaseTable::Answer::declined;
  if (!result.has_failure())
    return result.needs_kernel_data() ? LeaseTable::Answer::deferred : LeaseTable::Answer::accepted;
  if (blames(result.failure(), Blame::infrastructure)) return LeaseTable::Answer::retry;
  // A device's verdict on a config may be the device's own fault. A compiler's is the same on every builder,
  // and what else goes wrong there is that builder's set-up.
  if (work.queue != build_queue || result.failure().kind() == name_of(Status::timeout))
    return LeaseTable::Answer::doubtful;
  return blames(result.failure(), Blame::config) ? LeaseTable::Answer::accepted : LeaseTable::Answer::retry;
}

// A worker's word is checked before a time or a kernel of it reaches the database.
bool well_formed(const Work& work, const Reply& reply) {
  const pb::Result& result = reply.result;
  if (result.has_failure()) return true;
  if (work.task.has_build()) return result.has_artifact();
  if (!work.task.has_measure()) return true;
  const pb::MeasureTask& task = work.task.measure();
  if (result.needs_kernel_data()) return task.workload().has_kernel() && !task.has_kernel_data();
  if (task.mode() == pb::MeasureTask::EXECUTE) return reply.outputs.size() == 1;
  const auto plausible = [](const pb::Timing& timing) {
    return std::isfinite(timing.time_ms()) && timing.time_ms() > 0;
  };
  return result.timings_size() == (task.mode() == pb::MeasureTask::COMPARE ? 0 : task.kernels_size()) &&
         std::ranges::all_of(result.timings(), plausible);
}

const char* state_of(const LeaseTable::Slot& slot) {
  if (slot.set_aside()) return "set aside";
  if (slot.draining) return "draining";
  return slot.leased.empty() ? "idle" : "busy";
}

}  // namespace

std::string queue_of(const pb::Device& device) {
  return concat(device.kind(), ':', device.architecture(), ':', device.model());
}

Tracker::Tracker() : epoch_(uint64_t{std::random_device()()} << 32 | std::random_device()()) {}

Tracker::Id Tracker::open_owner() {
  const std::scoped_lock lock(mutex_);
  return *owners_.insert(++last_id_).first;
}

void Tracker::close_owner(Id owner) {
  const std::scoped_lock lock(mutex_);
  owners_.erase(owner);
  table_.remove_owner(owner);
  std::erase_if(pending_, [&](const auto& entry) { return entry.second.owner == owner; });
}

void Tracker::submit(Id owner, Work work) {
  const auto shared = std::make_shared<const Work>(std::move(work));
  std::unique_lock lock(mutex_);
  if (!owners_.contains(owner)) return;
  pending_[++last_id_] = {owner, shared};
  table_.add_work(last_id_, owner, shared->queue);
  deliver(std::move(lock));
}

void Tracker::deliver(std::unique_lock<std::mutex> lock) {
  std::vector<std::pair<std::shared_ptr<Connection>, Delivery>> deliveries;
  for (const LeaseTable::Lease& granted : table_.grant(Clock::now())) {
    Delivery delivery{.slot = granted.slot.index, .work = pending_.at(granted.work).work};
    delivery.lease.set_epoch(epoch_);
    delivery.lease.set_work(granted.work);
    delivery.lease.set_attempt(granted.attempt);
    deliveries.emplace_back(workers_.at(granted.slot.worker).connection, std::move(delivery));
  }
  lock.unlock();
  for (auto& [connection, delivery] : deliveries) connection->send(std::move(delivery));
}

std::shared_ptr<const Work> Tracker::take_work(Id work) {
  return std::move(pending_.extract(work).mapped().work);
}

Tracker::Id Tracker::connect(const pb::Hello& hello, std::shared_ptr<Connection> connection) {
  std::unique_lock lock(mutex_);
  const Id id = ++last_id_;
  std::vector<std::string> queues;
  for (const pb::Slot& slot : hello.slots()) {
    queues.push_back(slot.has_device() ? queue_of(slot.device()) : build_queue);
    if (slot.has_device()) device_of_queue_[queues.back()] = slot.device();
  }
  for (const std::string& compiler : hello.compilers()) ++builders_with_compiler_[compiler];
  workers_[id] = {hello, std::move(connection), Clock::now()};
  table_.add_worker(id, queues, Clock::now());
  deliver(std::move(lock));
  return id;
}

void Tracker::disconnect(Id worker) {
  std::vector<std::shared_ptr<const Work>> given_up;
  Reply reply;
  {
    std::unique_lock lock(mutex_);
    for (const Id work : table_.remove_worker(worker)) given_up.push_back(take_work(work));
    set_aside_.erase(worker);
    const auto removed = workers_.extract(worker);
    const pb::Hello& hello = removed.mapped().hello;
    for (const std::string& compiler : hello.compilers()) {
      if (--builders_with_compiler_[compiler] == 0) builders_with_compiler_.erase(compiler);
    }
    if (!hello.compilers().empty())
      last_compilers_.assign(hello.compilers().begin(), hello.compilers().end());
    reply.result.set_worker(hello.name());
    deliver(std::move(lock));
  }
  *reply.result.mutable_failure() = to_proto(Failure{
      .message = concat("no answer in ", LeaseTable::most_attempts,
                        " attempts; the last worker to be lost with this task was ", reply.result.worker())});
  for (const auto& work : given_up) work->done(reply);
}

void Tracker::heard_from(Id worker) {
  const std::scoped_lock lock(mutex_);
  table_.heard_from(worker, Clock::now());
}

void Tracker::drain(Id worker) {
  std::unique_lock lock(mutex_);
  table_.drain_worker(worker);
  hang_up_if_drained(worker);
  deliver(std::move(lock));
}

void Tracker::hang_up_if_drained(Id worker) {
  const auto drained = [](const LeaseTable::Slot& slot) { return slot.draining && slot.leased.empty(); };
  if (std::ranges::all_of(table_.slots_of(worker), drained)) workers_.at(worker).connection->hang_up();
}

void Tracker::answer(Id worker, Reply reply) {
  pb::Result& result = reply.result;
  std::shared_ptr<const Work> finished;
  {
    std::unique_lock lock(mutex_);
    const pb::Lease& lease = result.lease();
    if (lease.epoch() != epoch_) return;
    result.set_worker(workers_.at(worker).hello.name());
    auto answer = LeaseTable::Answer::accepted;
    if (const auto pending = pending_.find(lease.work()); pending != pending_.end()) {
      if (!well_formed(*pending->second.work, reply)) {
        *result.mutable_failure() =
            to_proto(Failure{.message = "the answer of " + result.worker() + " is incomplete"});
      }
      answer = judge(*pending->second.work, result);
    }
    const double seconds = std::isfinite(result.seconds()) ? std::max(result.seconds(), 0.0) : 0;
    const LeaseTable::Ruling ruling =
        table_.answer(worker, lease.work(), lease.attempt(), answer, seconds, Clock::now());
    if (ruling == LeaseTable::Ruling::final) finished = take_work(lease.work());
    if (ruling == LeaseTable::Ruling::requeued && answer != LeaseTable::Answer::declined) {
      log::info("trying a task again", {{"worker", result.worker()}, {"reason", result.failure().message()}});
    }
    for (const LeaseTable::SlotId& slot : table_.take_set_aside()) {
      set_aside_.insert(slot.worker);
      log::warning("set aside for failing where others succeed",
                   {{"worker", workers_.at(slot.worker).hello.name()}, {"slot", slot.index}});
    }
    hang_up_if_drained(worker);
    deliver(std::move(lock));
  }
  if (finished) finished->done(std::move(reply));
}

void Tracker::drop_silent_workers(std::chrono::duration<double> limit) {
  const std::scoped_lock lock(mutex_);
  // If this process was paused, what the workers said meanwhile is still unread.
  const bool was_paused = Clock::now() - std::exchange(last_roll_call_, Clock::now()) > limit / 2;
  skipped_roll_call_ = was_paused && !skipped_roll_call_;
  if (skipped_roll_call_) return;
  for (const Id id : table_.silent_since(Clock::now() - std::chrono::duration_cast<Clock::duration>(limit))) {
    log::warning("a silent worker loses its leases", {{"worker", workers_.at(id).hello.name()}});
    workers_.at(id).connection->hang_up();
  }
}

std::vector<pb::Device> Tracker::device_models() const {
  const std::scoped_lock lock(mutex_);
  std::vector<pb::Device> devices;
  for (const auto& [queue, device] : device_of_queue_) {
    if (table_.supply(queue).slots > 0) devices.push_back(device);
  }
  return devices;
}

LeaseTable::Supply Tracker::supply(const std::string& queue) const {
  const std::scoped_lock lock(mutex_);
  return table_.supply(queue);
}

std::vector<std::string> Tracker::names_set_aside() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (const Id id : set_aside_) names.push_back(workers_.at(id).hello.name());
  return names;
}

std::vector<std::string> Tracker::compilers() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& entry : builders_with_compiler_) names.push_back(entry.first);
  return names.empty() ? last_compilers_ : names;
}

pb::WorkerList Tracker::workers() const {
  const std::scoped_lock lock(mutex_);
  pb::WorkerList list;
  for (const auto& [id, worker] : workers_) {
    for (int index = 0; index < worker.hello.slots_size(); ++index) {
      const LeaseTable::Slot& slot = table_.slots_of(id).at(index);
      pb::WorkerList::Entry* entry = list.add_slots();
      entry->set_name(worker.hello.name());
      entry->set_version(worker.hello.version());
      if (worker.hello.slots(index).has_device())
        *entry->mutable_device() = worker.hello.slots(index).device();
      entry->set_state(state_of(slot));
      entry->set_tasks_done(slot.answers);
      entry->set_busy_seconds(slot.busy_seconds);
      entry->set_connected_seconds(std::chrono::duration<double>(Clock::now() - worker.connected_at).count());
    }
  }
  return list;
}

}  // namespace tunerd
