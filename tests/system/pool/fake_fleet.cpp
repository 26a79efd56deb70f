#include "tests/system/pool/fake_fleet.h"

#include <grpcpp/channel.h>
#include <tunerd.grpc.pb.h>

#include <atomic>
#include <deque>
#include <map>
#include <thread>

#include "base/random.h"
#include "proto/channel.h"
#include "schedules/operator.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::system_clock;

pb::Hello hello_of(const std::string& name, int slots, const pb::Slot& slot) {
  pb::Hello hello;
  hello.set_protocol(protocol_version);
  hello.set_version("fake");
  hello.set_templates(template_versions());
  hello.set_name(name);
  for (int i = 0; i < slots; ++i) *hello.add_slots() = slot;
  return hello;
}

}  // namespace

double made_up_ms(const std::string& config) {
  return 1 + Random(std::hash<std::string>()(config)).fraction();
}

pb::Result made_up_result(const pb::Task& task, double seconds) {
  pb::Result result;
  result.set_seconds(seconds);
  if (task.has_build()) result.mutable_artifact()->set_source(task.build().config());
  for (int i = 0; i < task.export_kernel().kernels_size(); ++i)
    result.add_functions(task.export_kernel().name());
  if (task.measure().mode() == pb::MeasureTask::COMPARE) return result;
  for (const pb::Artifact& kernel : task.measure().kernels()) {
    pb::Timing& timing = *result.add_timings();
    timing.set_time_ms(made_up_ms(kernel.source()));
    for (int i = 0; i < 5; ++i) timing.add_samples_ms(timing.time_ms());
  }
  return result;
}

FakeWorker FakeWorker::builder(const std::string& name, int slots) {
  return {hello_of(name, slots, {})};
}

FakeWorker FakeWorker::runner(const std::string& name, const std::string& model, int slots,
                              const std::string& target) {
  pb::Slot slot;
  slot.mutable_device()->set_kind(target.substr(0, target.find(':')));
  slot.mutable_device()->set_architecture(target.substr(target.find(':') + 1));
  slot.mutable_device()->set_model(model);
  return {hello_of(name, slots, slot)};
}

class FakeFleet::Loop {
 public:
  Loop(const std::string& server, std::vector<FakeWorker> workers) {
    for (FakeWorker& worker : workers) join(server, std::move(worker));
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  int connected() const { return connected_; }
  int size() const { return static_cast<int>(members_.size()); }

 private:
  // What to do when an operation ends; its address is the operation's tag.
  using Sequel = std::function<void(bool ok)>;

  struct Member {
    FakeWorker worker;
    std::unique_ptr<pb::Pool::Stub> stub;
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<pb::WorkerMessage, pb::DaemonMessage>> stream;
    pb::DaemonMessage received;
    std::deque<pb::WorkerMessage> unsent;  // The first is being written.
    std::map<uint32_t, Clock::time_point> busy_until;
    bool welcomed = false;
    bool gone = false;
    Sequel started;
    Sequel read;
    Sequel written;
  };

  void* tag(Sequel& sequel) {
    ++outstanding_;
    return &sequel;
  }

  void join(const std::string& server, FakeWorker worker) {
    Member& member = members_.emplace_back();
    member.worker = std::move(worker);
    member.started = [this, &member](bool ok) {
      if (!ok) return;
      pb::WorkerMessage message;
      *message.mutable_hello() = member.worker.hello;
      send(member, std::move(message));
      member.stream->Read(&member.received, tag(member.read));
      beat(member);
    };
    member.read = [this, &member](bool ok) {
      member.gone = member.gone || !ok;
      if (member.received.has_welcome() || !ok)
        connected_ += int{ok} - int{std::exchange(member.welcomed, ok)};
      if (!ok) return;
      if (member.received.has_task()) answer(member, member.received.task());
      member.stream->Read(&member.received, tag(member.read));
    };
    member.written = [this, &member](bool ok) {
      member.gone = member.gone || !ok;
      member.unsent.pop_front();
      if (!member.gone && !member.unsent.empty())
        member.stream->Write(member.unsent.front(), tag(member.written));
    };
    member.stub = pb::Pool::NewStub(open_channel({server}));
    member.context.set_wait_for_ready(true);
    member.stream = member.stub->AsyncWork(&member.context, &queue_, tag(member.started));
  }

  void send(Member& member, pb::WorkerMessage message) {
    if (member.gone) return;
    member.unsent.push_back(std::move(message));
    if (member.unsent.size() == 1) member.stream->Write(member.unsent.front(), tag(member.written));
  }

  void beat(Member& member) {
    timers_.emplace(Clock::now() + 1s, [this, &member] {
      pb::WorkerMessage message;
      message.mutable_heartbeat();
      send(member, std::move(message));
      beat(member);
    });
  }

  void answer(Member& member, const pb::Task& task) {
    // A fake runner has no library, and scripts are about kernels.
    const bool is_survey = task.measure().mode() == pb::MeasureTask::SURVEY;
    for (pb::Result& result : is_survey ? std::vector<pb::Result>(1) : member.worker.script(task)) {
      if (!result.has_lease()) *result.mutable_lease() = task.lease();
      Clock::time_point& due = member.busy_until[task.slot()];
      due = std::max(due, Clock::now()) +
            std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(result.seconds()));
      pb::WorkerMessage message;
      *message.mutable_result() = std::move(result);
      timers_.emplace(
          due, [this, &member, ready = std::move(message)]() mutable { send(member, std::move(ready)); });
    }
  }

  void step(Clock::time_point deadline) {
    void* sequel = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&sequel, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return;
    --outstanding_;
    (*static_cast<Sequel*>(sequel))(ok);
  }

  void run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      step(
          std::min(Clock::now() + 50ms, timers_.empty() ? Clock::time_point::max() : timers_.begin()->first));
      while (!timers_.empty() && timers_.begin()->first <= Clock::now())
        timers_.extract(timers_.begin()).mapped()();
    }
    for (Member& member : members_) member.context.TryCancel();
    while (outstanding_ > 0) step(Clock::now() + 50ms);
    queue_.Shutdown();
    step(Clock::now());
  }

  grpc::CompletionQueue queue_;
  std::deque<Member> members_;
  std::multimap<Clock::time_point, std::function<void()>> timers_;
  int64_t outstanding_ = 0;
  std::atomic<int> connected_ = 0;
  std::jthread thread_;
};

FakeFleet::FakeFleet(const std::string& server, std::vector<FakeWorker> workers)
    : loop_(std::make_unique<Loop>(server, std::move(workers))) {}

FakeFleet::~FakeFleet() = default;

int FakeFleet::connected() const {
  return loop_->connected();
}

void FakeFleet::await_connected() const {
  if (!eventually([&] { return connected() == loop_->size(); }))
    throw std::runtime_error("a fake worker was never welcomed");
}

}  // namespace tunerd::testing
