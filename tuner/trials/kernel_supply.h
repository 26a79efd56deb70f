#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

// Gives a runner the files and the trusted config that a user's kernel is measured with. They may be large,
// and a runner keeps what it makes of them, so they go only to one that asks. Any thread may call it.
class KernelSupply : public std::enable_shared_from_this<KernelSupply> {
 public:
  // Throws InputError if the database lacks a file, or the trusted config is not in the space.
  KernelSupply(const Services& services, const Request& request, const pb::Device& device);

  // As Tracker::submit, for a measure task.
  void submit(Tracker::Id owner, Work work);

 private:
  void resubmit(Tracker::Id owner, Work work);
  void find_culprit(Tracker::Id owner, Work work, Reply reply);

  Tracker& tracker_;
  std::vector<Blob> files_;
  pb::BuildTask trusted_build_;  // No config: there is none.
  std::atomic<Kernel> trusted_;
  std::atomic<bool> trusted_ends_ = false;  // It has been seen to run to its end.
};

}  // namespace tunerd
