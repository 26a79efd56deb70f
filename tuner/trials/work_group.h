#pragma once

#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

// The work of one job or request. What is unfinished when it ends is dropped.
class WorkGroup {
 public:
  explicit WorkGroup(Tracker& tracker) : tracker_(tracker), owner_(tracker.open_owner()) {}
  WorkGroup(const WorkGroup&) = delete;
  WorkGroup& operator=(const WorkGroup&) = delete;
  ~WorkGroup() { tracker_.close_owner(owner_); }

  Tracker::Id owner() const { return owner_; }
  // Does one piece of work, and waits for it.
  Reply call(Work work, const Patience& patience) const;
  // The same, where `submit` hands it to the tracker.
  Reply call(Work work, const Patience& patience, const std::function<void(Work)>& submit) const;

 private:
  Tracker& tracker_;
  Tracker::Id owner_;
};

// Empty if the queue has a worker.
std::string lack_in(const Tracker& tracker, const std::string& queue);

// Waits for a runner that matches the request. Throws InputError if several do, or if the tensors do not fit.
pb::Device await_device(const Tracker& tracker, const Request& request, const Patience& patience);

}  // namespace tunerd
