#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "tuner/trials/work_group.h"

namespace tunerd {

struct Evaluation {
  pb::Trial trial;  // Its failure names the device, and a command that reproduces it.
  Kernel kernel;    // Null if it was not built.
  size_t tag = 0;   // Of the evaluator that started it.
};

// The most trials that a device may have under way. A kernel with several threads is timed on the wall clock,
// and a builder on its host must find a core that it does not use.
size_t most_trials_beside(int64_t threads, int64_t cores);

// Takes configs of one workload through builders and the runners of one device model. For one thread.
class Evaluator {
 public:
  // How far a config goes. An emulated device stops at comparing.
  enum class Depth { build, compare, time };

  // A timeout of zero follows the size of the workload.
  Evaluator(const Services& services, const Request& request, const pb::Device& device,
            double timeout_seconds);

  // For another workload. Its work counts as this one's and ends with it, and comes out of this one's
  // finished().
  Evaluator beside(const Request& request, size_t tag) const;

  // The build and the measurement follow each other without this thread's help.
  void start(const std::string& config, Depth depth);
  // For a kernel that needs no builder, as a library's.
  void start(const std::string& config, Kernel kernel, Depth depth);
  // Those that have ended, waiting a moment for the first.
  std::deque<Evaluation> finished();
  // How many to keep under way so that no worker idles.
  size_t useful_depth(Depth depth) const;
  // How many the devices alone hold at once.
  size_t device_depth() const;
  // The worker that is lacking, if any.
  std::string lack(Depth depth) const;
  // A kernel that has passed before. It, or a later one that passes, tells a faulty device from a faulty
  // config.
  void set_control(Kernel kernel);
  // Kernels far slower than this are timed only roughly.
  void set_best_ms(double best_ms);

  // These wait for their result, and must not be mixed with unfinished start()s, nor be called beside
  // another.
  std::vector<Evaluation> build(const std::vector<std::string>& configs, const Patience& patience);
  Reply race(const std::vector<Kernel>& kernels, const Patience& patience) const;
  // The failure of a race of that config alone, with its device and a command that reproduces it.
  pb::Failure explained(pb::Failure failure, const std::string& config) const;
  // The inputs of a user's kernel replace the arguments of these names.
  Reply execute(const Evaluation& built, bool already_compared, std::vector<Blob> inputs,
                const std::vector<std::string>& names, const Patience& patience) const;

 private:
  struct Shared;

  explicit Evaluator(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  Reply call(Work work, const Patience& patience) const;

  // Callbacks of the tracker may outlive this object.
  std::shared_ptr<Shared> shared_;
  std::unique_ptr<WorkGroup> group_;  // Null beside another.
};

}  // namespace tunerd
