#include "tuner/trials/work_group.h"

#include <thread>

#include "base/text.h"

namespace tunerd {
namespace {

std::string note_on_set_aside(const Tracker& tracker) {
  const std::vector<std::string> names = tracker.names_set_aside();
  return names.empty() ? "" : "; set aside until they reconnect: " + join(names, ", ");
}

}  // namespace

Reply WorkGroup::call(Work work, const Patience& patience) const {
  return call(std::move(work), patience, [this](Work ready) { tracker_.submit(owner_, std::move(ready)); });
}

Reply WorkGroup::call(Work work, const Patience& patience, const std::function<void(Work)>& submit) const {
  const auto replies = std::make_shared<Mailbox<Reply>>();
  const std::string queue = work.queue;
  work.done = [replies](Reply reply) { replies->put(std::move(reply)); };
  submit(std::move(work));
  while (true) {
    if (auto arrived = replies->take_all(patience_interval); !arrived.empty())
      return std::move(arrived.front());
    patience(lack_in(tracker_, queue));
  }
}

std::string lack_in(const Tracker& tracker, const std::string& queue) {
  if (tracker.supply(queue).slots > 0) return {};
  return concat("waiting for a ", queue == build_queue ? "builder" : "runner with the device " + queue,
                note_on_set_aside(tracker));
}

pb::Device await_device(const Tracker& tracker, const Request& request, const Patience& patience) {
  for (auto pause = patience_interval / 10;;
       pause = std::min(pause + std::chrono::milliseconds(1), patience_interval)) {
    const std::vector<pb::Device> devices = tracker.device_models();
    if (const auto device = request.choose(devices)) {
      request.check_fits(*device);
      return *device;
    }
    std::vector<std::string> others;
    for (const pb::Device& device : devices) others.push_back(device_flags(device));
    patience(concat("waiting for a runner that matches ", request.target_flags(),
                    others.empty() ? "" : "; the pool has ", join(others, ", "), note_on_set_aside(tracker)));
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace tunerd
