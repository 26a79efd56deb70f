#include "worker/worker.h"

#include <grpcpp/channel.h>
#include <sys/prctl.h>
#include <tunerd.grpc.pb.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "base/mailbox.h"
#include "program/confinement.h"
#include "program/signals.h"
#include "proto/blob.h"
#include "proto/connection_trouble.h"
#include "proto/convert.h"
#include "proto/tls_probe.h"
#include "worker/supervisor.h"

namespace tunerd {
namespace {

using namespace std::chrono_literals;

// One stream to the daemon. Any thread may send.
class Session {
 public:
  explicit Session(pb::Pool::Stub& stub) : stream_(stub.Work(&context_)) {}

  bool receive(pb::DaemonMessage& message) { return stream_->Read(&message); }

  void send(const pb::WorkerMessage& message, const Blob& blob = nullptr) {
    const std::scoped_lock lock(sending_);
    const auto send_chunk = [&](pb::Chunk&& chunk) {
      pb::WorkerMessage piece;
      *piece.mutable_chunk() = std::move(chunk);
      return stream_->Write(piece);
    };
    if (!ended_ && (!blob || send_blob(*blob, send_chunk))) stream_->Write(message);
  }

  void cancel() { context_.TryCancel(); }
  bool ended() const { return ended_; }

  // After receive() has failed.
  grpc::Status finish() {
    ended_ = true;
    const std::scoped_lock lock(sending_);
    return stream_->Finish();
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<pb::WorkerMessage, pb::DaemonMessage>> stream_;
  std::mutex sending_;
  std::atomic<bool> ended_ = false;
};

struct Assignment {
  std::shared_ptr<Session> session;
  pb::Task task;
  std::vector<Blob> inputs;
};

void send_result(Session& session, const pb::Lease& lease, pb::Result result, const Blob& output = nullptr) {
  pb::WorkerMessage message;
  *result.mutable_lease() = lease;
  *message.mutable_result() = std::move(result);
  session.send(message, output);
}

// Nothing if the worker holds no token.
std::optional<std::vector<std::filesystem::path>> secret_files(const Endpoint& server) {
  if (!server.token_file.empty()) return std::vector<std::filesystem::path>{server.token_file};
  if (!server.token.empty()) return std::vector<std::filesystem::path>{};
  return std::nullopt;
}

void guard_token() {
  // Other processes of this user, its children too, can no longer read this one's memory.
  prctl(PR_SET_DUMPABLE, 0);
  if (!confinement_hiding({}))
    log::warning(
        "this host has no Landlock, so a kernel can read the files that the worker can, its token too");
}

class Worker {
 public:
  Worker(const WorkerSettings& settings, const std::vector<WorkerSlot>& slots)
      : settings_(settings), scratch_(settings.scratch), inboxes_(slots.size()) {
    pb::Hello& hello = *hello_.mutable_hello();
    hello.set_protocol(protocol_version);
    hello.set_version(TUNERD_VERSION);
    hello.set_templates(template_versions());
    hello.set_name(settings.name);
    hello.mutable_compilers()->Assign(settings.compilers.begin(), settings.compilers.end());
    for (size_t i = 0; i < slots.size(); ++i) {
      *hello.add_slots() = slots[i].description;
      threads_.emplace_back(
          [this, i, arguments = slots[i].child_arguments] { serve_slot(inboxes_[i], arguments); });
    }
    threads_.emplace_back([this] { beat(); });
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  ~Worker() {
    finished_ = true;
    wake_heart_.close();
    for (Mailbox<Assignment>& inbox : inboxes_) inbox.close();
  }

  void run() {
    const auto channel = open_channel(settings_.server);
    const auto stub = pb::Pool::NewStub(channel);
    const TlsProbe probe(settings_.server);
    std::string last_trouble;
    while (!draining_) {
      if (!ready_to_call(*channel)) continue;
      const grpc::Status status = serve(*stub, last_trouble);
      const grpc::StatusCode code = status.error_code();
      if (code == grpc::FAILED_PRECONDITION || code == grpc::UNAUTHENTICATED ||
          code == grpc::PERMISSION_DENIED || code == grpc::UNIMPLEMENTED) {
        throw std::runtime_error(
            concat(settings_.server.address, " turns this worker away: ", status.error_message()));
      }
      if (draining_) break;
      if (channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE) probe.check();
      if (const std::string trouble = connection_trouble(status.error_message());
          std::exchange(last_trouble, trouble) != trouble) {
        log::info("waiting for the daemon", {{"server", settings_.server.address}, {"reason", last_trouble}});
      }
      std::this_thread::sleep_for(100ms);
    }
  }

  // The first request finishes the tasks in hand; the second drops them.
  void stop(int requests) {
    log::info(requests == 1 ? "draining" : "stopping");
    draining_ = true;
    wake_heart_.put(true);
    if (const auto session = current_session(); session && requests > 1) session->cancel();
  }

 private:
  grpc::Status serve(pb::Pool::Stub& stub, std::string& last_trouble) {
    const auto session = std::make_shared<Session>(stub);
    session->send(hello_);
    set_session(session);
    BlobReceiver blobs(scratch_.path());
    for (pb::DaemonMessage message; session->receive(message);) {
      if (message.has_welcome()) {
        log::info("connected", {{"server", settings_.server.address}, {"name", settings_.name}});
        last_trouble.clear();
      } else if (message.has_chunk()) {
        blobs.add(message.chunk());
      } else if (message.has_task()) {
        assign(session, std::move(*message.mutable_task()), blobs);
      }
    }
    set_session(nullptr);
    return session->finish();
  }

  void assign(const std::shared_ptr<Session>& session, pb::Task task, BlobReceiver& blobs) {
    try {
      std::vector<Blob> inputs = blobs.take();
      const uint32_t slot = task.slot();
      inboxes_.at(slot).put({session, std::move(task), std::move(inputs)});
    } catch (const BlobError& error) {
      send_failure(*session, task.lease(), error);
    }
  }

  static void send_failure(Session& session, const pb::Lease& lease, const std::exception& error) {
    pb::Result result;
    *result.mutable_failure() = to_proto(Failure{.message = error.what()});
    send_result(session, lease, result);
  }

  void serve_slot(Mailbox<Assignment>& inbox, const std::vector<std::string>& child_arguments) {
    // By this name the child is this very program, even after an upgrade has replaced the file.
    Supervisor supervisor({"/proc/self/exe", child_arguments, settings_.memory_limit_bytes, scratch_.path(),
                           secret_files(settings_.server)});
    while (std::optional<Assignment> assignment = inbox.take()) {
      Session& session = *assignment->session;
      if (session.ended()) continue;
      pb::Task& task = assignment->task;
      task.clear_input_paths();
      for (const Blob& input : assignment->inputs) task.add_input_paths(input->path());
      Blob output;
      try {
        output = std::make_shared<BlobFile>(scratch_.path());
      } catch (const std::runtime_error& error) {
        send_failure(session, task.lease(), error);
        continue;
      }
      task.set_output_path(output->path());

      pb::Result result = supervisor.run(task, [&] { return session.ended(); });
      // The daemon has given the task to another, or will when it is back.
      if (session.ended()) continue;
      if (result.has_failure())
        log::info("task failed", {{"kind", result.failure().kind()}, {"reason", result.failure().message()}});
      const bool has_output = !result.has_failure() && std::filesystem::exists(output->path());
      send_result(session, task.lease(), std::move(result), has_output ? output : nullptr);
    }
  }

  void beat() {
    while (!finished_) {
      wake_heart_.take_all(1s);
      pb::WorkerMessage message;
      draining_ ? message.mutable_drain() : message.mutable_heartbeat();
      if (const auto session = current_session()) session->send(message);
    }
  }

  std::shared_ptr<Session> current_session() {
    const std::scoped_lock lock(session_mutex_);
    return session_;
  }

  void set_session(std::shared_ptr<Session> session) {
    const std::scoped_lock lock(session_mutex_);
    session_ = std::move(session);
  }

  WorkerSettings settings_;
  TemporaryFolder scratch_;
  pb::WorkerMessage hello_;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> finished_ = false;
  std::mutex session_mutex_;
  std::shared_ptr<Session> session_;
  Mailbox<bool> wake_heart_;
  std::deque<Mailbox<Assignment>> inboxes_;
  std::vector<std::jthread> threads_;
};

}  // namespace

void run_worker(const WorkerSettings& settings, const std::vector<WorkerSlot>& slots) {
  hold_stop_signals();
  if (secret_files(settings.server)) guard_token();
  TemporaryFolder::remove_abandoned(settings.scratch);
  Worker worker(settings, slots);
  const StopSignals signals([&](int count) { worker.stop(count); });
  worker.run();
}

}  // namespace tunerd
