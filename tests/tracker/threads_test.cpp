// The lease table, mailboxes and reservations, used from many threads as the daemon uses them. The tracker
// itself needs Protobuf, whose prebuilt library cannot run under ThreadSanitizer.

#include <algorithm>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <memory>
#include <thread>

#include "base/mailbox.h"
#include "base/random.h"
#include "tracker/lease_table.h"
#include "tuner/jobs/reservations.h"

namespace tunerd {
namespace {

using namespace std::chrono_literals;
using Id = LeaseTable::Id;

constexpr Id owner_count = 4;
constexpr Id work_per_owner = 500;

class Exchange {
 public:
  // Connects, answers a few leases, and vanishes with the rest.
  void work_for_a_while(Random& random) {
    const Id worker = ++last_worker_;
    Mailbox<LeaseTable::Lease> inbox;
    change([&] {
      inboxes_[worker] = &inbox;
      table_.add_worker(worker, {"gpu", "gpu"}, {});
    });
    for (int64_t round = random.between(1, 20); round > 0; --round) {
      for (const LeaseTable::Lease& lease : inbox.take_all(1ms)) {
        const auto answer = random.below(10) == 0 ? LeaseTable::Answer::retry : LeaseTable::Answer::accepted;
        LeaseTable::Ruling ruling{};
        change([&] { ruling = table_.answer(worker, lease.work, lease.attempt, answer, 1e-3, {}); });
        if (ruling == LeaseTable::Ruling::final) deliver(lease.work);
      }
    }
    std::vector<Id> given_up;
    change([&] {
      given_up = table_.remove_worker(worker);
      inboxes_.erase(worker);
    });
    for (const Id work : given_up) deliver(work);
  }

  // Gives how often each of its pieces of work came back.
  std::vector<int> run_job(Id owner) {
    std::vector<int> answers(work_per_owner);
    constexpr Id depth = 8;
    for (Id i = 0; i < work_per_owner + depth; ++i) {
      if (i < work_per_owner) change([&] { table_.add_work(owner * work_per_owner + i, owner, "gpu"); });
      if (i >= depth) ++answers[results_[owner].take().value() % work_per_owner];
    }
    change([&] { table_.remove_owner(owner); });
    return answers;
  }

 private:
  void deliver(Id work) { results_[work / work_per_owner].put(work); }

  template <typename Change>
  void change(const Change& apply) {
    const std::scoped_lock lock(mutex_);
    apply();
    for (const LeaseTable::Lease& lease : table_.grant({})) inboxes_.at(lease.slot.worker)->put(lease);
  }

  std::mutex mutex_;
  LeaseTable table_;
  std::map<Id, Mailbox<LeaseTable::Lease>*> inboxes_;
  std::atomic<Id> last_worker_ = 0;
  std::vector<Mailbox<Id>> results_{owner_count};
};

TEST_CASE("each piece of work comes back once while workers come and go on other threads") {
  Exchange exchange;
  std::vector<std::jthread> workers;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    workers.emplace_back([&exchange, seed](const std::stop_token& stop) {
      for (Random random(seed); !stop.stop_requested();) exchange.work_for_a_while(random);
    });
  }
  std::vector<std::vector<int>> answers(owner_count);
  std::vector<std::jthread> jobs;
  for (Id owner = 0; owner < owner_count; ++owner)
    jobs.emplace_back([&, owner] { answers[owner] = exchange.run_job(owner); });
  jobs.clear();
  for (const std::vector<int>& counts : answers) CHECK(counts == std::vector(work_per_owner, 1));
}

TEST_CASE("a config is reserved by one thread at a time") {
  constexpr int thread_count = 4;
  constexpr int turns = 500;
  Reservations reservations;
  int guarded = 0;
  std::vector<std::jthread> threads;
  for (int i = 0; i < thread_count; ++i) {
    threads.emplace_back([&] {
      for (int turn = 0; turn < turns; std::this_thread::yield()) {
        const Reservations::Ticket ticket = reservations.reserve(1, "{}");
        if (!ticket) continue;
        ++guarded;
        ++turn;
      }
    });
  }
  threads.clear();
  CHECK(guarded == thread_count * turns);
}

}  // namespace
}  // namespace tunerd
