#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mailbox.h"
#include "proto/blob.h"
#include "proto/messages.h"
#include "tracker/lease_table.h"

namespace tunerd {

inline constexpr const char* build_queue = "build";
// Devices of one model share a queue.
std::string queue_of(const pb::Device& device);

struct Reply {
  pb::Result result;
  std::vector<Blob> outputs;
};

struct Work {
  std::string queue;
  pb::Task task;
  std::vector<Blob> inputs;
  // Called once at most, on any thread, with no lock held. It must not block.
  std::function<void(Reply)> done;
  // If set, it sees each answer and may amend it. True passes the work on to another worker, if one is left,
  // and holds nothing against this one. It is called with the tracker's lock held.
  std::function<bool(pb::Result&)> ask_another;
};

// Leases work to the connected workers, and retries what they lose. Knows no operator and no gRPC.
// Any thread may call it.
class Tracker {
 public:
  using Id = LeaseTable::Id;

  struct Delivery {
    pb::Lease lease;
    uint32_t slot = 0;
    std::shared_ptr<const Work> work;
  };

  // A worker's stream, as the tracker sees it. Neither call may block, or call the tracker.
  class Connection {
   public:
    virtual ~Connection() = default;
    // May still be called just after disconnect().
    virtual void send(Delivery delivery) = 0;
    // Ends the stream. Not called after disconnect().
    virtual void hang_up() = 0;
  };

  Tracker();

  Id open_owner();
  // Its work is dropped, now and when it comes later.
  void close_owner(Id owner);
  void submit(Id owner, Work work);

  Id connect(const pb::Hello& hello, std::shared_ptr<Connection> connection);
  void disconnect(Id worker);
  void heard_from(Id worker);
  void drain(Id worker);
  void answer(Id worker, Reply reply);
  // Hangs up on the workers that have said nothing for that long. To be called several times in that period.
  void drop_silent_workers(std::chrono::duration<double> limit);

  // One of each model that can take work.
  std::vector<pb::Device> device_models() const;
  LeaseTable::Supply supply(const std::string& queue) const;
  // The connected workers that have a slot set aside.
  std::vector<std::string> names_set_aside() const;
  pb::WorkerList workers() const;
  // Those of the connected builders; while there is none, those of the last one.
  std::vector<std::string> compilers() const;

 private:
  struct Worker {
    pb::Hello hello;
    std::shared_ptr<Connection> connection;
    LeaseTable::Time connected_at;
  };

  struct Pending {
    Id owner;
    std::shared_ptr<const Work> work;
  };

  // Grants what can be granted, and sends it once it has let go of the lock.
  void deliver(std::unique_lock<std::mutex> lock);
  void hang_up_if_drained(Id worker);
  std::shared_ptr<const Work> take_work(Id work);

  const uint64_t epoch_;
  mutable std::mutex mutex_;
  Id last_id_ = 0;
  LeaseTable table_;
  std::set<Id> owners_;
  std::map<Id, Worker> workers_;
  std::set<Id> set_aside_;
  LeaseTable::Time last_roll_call_;
  bool skipped_roll_call_ = false;
  std::map<std::string, pb::Device> device_of_queue_;
  std::map<std::string, int64_t> builders_with_compiler_;
  std::vector<std::string> last_compilers_;
  std::unordered_map<Id, Pending> pending_;
};

}  // namespace tunerd
