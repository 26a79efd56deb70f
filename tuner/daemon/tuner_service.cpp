#include <tunerd.grpc.pb.h>

#include "base/error.h"
#include "base/text.h"
#include "db/jobs.h"
#include "db/trials.h"
#include "program/log.h"
#include "proto/convert.h"
#include "tuner/answers/commands.h"
#include "tuner/answers/shipping.h"
#include "tuner/daemon/rpc_services.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;
using Clock = std::chrono::steady_clock;

// Tells the client once what is lacking, unless the lack is over in a moment.
template <typename Message, typename Stream>
Patience patience_of(ServerContext& context, Stream& stream) {
  return [&context, &stream, lacking = std::string(),
          due = Clock::time_point::max()](const std::string& lack) mutable {
    if (context.IsCancelled()) throw Abandoned();
    if (std::exchange(lacking, lack) != lack) due = Clock::now() + std::chrono::seconds(2);
    if (lack.empty() || Clock::now() < due) return;
    due = Clock::time_point::max();
    Message notice;
    notice.set_notice(lack);
    send(stream, notice);
  };
}

// Each of a model's misses becomes a notice, ahead of the refusal.
template <typename Message>
void telling_of_misses(ServerWriter<Message>& stream, const std::function<void()>& body) {
  try {
    body();
  } catch (const Uncovered& uncovered) {
    for (const std::string& miss : uncovered.misses) {
      Message notice;
      notice.set_notice(miss);
      send(stream, notice);
    }
    throw;
  }
}

class TunerService final : public pb::Tuner::Service {
 public:
  TunerService(Reception& reception, const Services& services, JobManager& jobs, BlobStore& blobs)
      : reception_(reception), services_(services), jobs_(jobs), blobs_(blobs) {}

  grpc::Status Submit(ServerContext* context, const pb::JobSpec* spec, pb::Job* job) override {
    const Method method{"Submit", role_to_tune(has_user_kernel(*spec)), Method::brief};
    return reception_.answer(context, method, [&](const std::string& caller) {
      if (method.needs == Role::code) expect_kernels_allowed(services_);
      pb::JobSpec completed = *spec;
      *completed.mutable_query() = spec->refresh() ? with_served_overrides(services_, spec->query())
                                                   : with_last_reference(services_, spec->query());
      *job = jobs_.submit(completed);
      log::info("job submitted", {{"job", job->id()}, {"by", caller}});
    });
  }

  grpc::Status Watch(ServerContext* context, const pb::JobRef* job, ServerWriter<pb::Job>* stream) override {
    return reception_.answer(context, {"Watch", Role::read, Method::unmetered}, [&] {
      jobs_.watch(*job, [&](const pb::Job& state) { return stream->Write(state); });
    });
  }

  grpc::Status Cancel(ServerContext* context, const pb::CancelRequest* request, pb::Job* job) override {
    return reception_.answer(context, {"Cancel", Role::tune, Method::unmetered},
                             [&](const std::string& caller) {
                               *job = jobs_.cancel(*request);
                               log::info("job told to stop", {{"job", job->id()}, {"by", caller}});
                             });
  }

  grpc::Status Jobs(ServerContext* context, const pb::Empty* /*nothing*/,
                    ServerWriter<pb::Job>* stream) override {
    return reception_.answer(context, {"Jobs", Role::read, Method::lasting}, [&] {
      for (const int64_t id : services_.database.read(db::all_jobs)) send(*stream, jobs_.describe(id));
    });
  }

  grpc::Status Trials(ServerContext* context, const pb::JobRef* job,
                      ServerWriter<pb::Trial>* stream) override {
    return reception_.answer(context, {"Trials", Role::read, Method::lasting}, [&] {
      if (job->id() != 0) jobs_.describe(job->id());
      db::TrialCursor cursor{job->id()};
      while (true) {
        const auto page =
            services_.database.read([&](db::Connection& reader) { return cursor.next_page(reader); });
        if (page.empty()) return;
        for (const pb::Trial& trial : page) send(*stream, trial);
      }
    });
  }

  grpc::Status Workers(ServerContext* context, const pb::Empty* /*nothing*/, pb::WorkerList* list) override {
    return reception_.answer(context, {"Workers", Role::read, Method::brief},
                             [&] { *list = services_.tracker.workers(); });
  }

  grpc::Status Best(ServerContext* context, const pb::Query* query, pb::Record* record) override {
    return reception_.answer(context,
                             {"Best", Role::read, query->nearest() ? Method::lasting : Method::brief}, [&] {
                               *record = record_to_serve(services_, *query, [&](const std::string& /*lack*/) {
                                 if (context->IsCancelled()) throw Abandoned();
                               });
                             });
  }

  grpc::Status Check(ServerContext* context, const pb::CheckRequest* request,
                     ServerWriter<pb::CheckReply>* stream) override {
    const Method method{"Check", role_to_tune(request->query().workload().has_kernel()), Method::lasting};
    return reception_.answer(context, method, [&] {
      if (method.needs == Role::code) expect_kernels_allowed(services_);
      check_configs(
          services_, *request, patience_of<pb::CheckReply>(*context, *stream),
          [&](const pb::Trial& trial) {
            pb::CheckReply reply;
            *reply.mutable_trial() = trial;
            send(*stream, reply);
          },
          [&](const std::string& notice) {
            pb::CheckReply reply;
            reply.set_notice(notice);
            send(*stream, reply);
          });
    });
  }

  grpc::Status Run(ServerContext* context,
                   grpc::ServerReaderWriter<pb::RunReply, pb::RunRequest>* stream) override {
    return reception_.answer(context, {"Run", Role::tune, Method::lasting}, [&] {
      pb::RunRequest first;
      if (!stream->Read(&first) || !first.has_start()) throw InputError("a run must begin with its request");
      if (first.start().query().workload().has_kernel()) {
        reception_.admit(context, {"Run", Role::code, Method::unmetered});
        expect_kernels_allowed(services_);
      }
      const Request request(
          with_last_reference(services_, with_served_overrides(services_, first.start().query())));
      const BlobStore::Room room = blobs_.reserve(request.tensor_bytes(), "the tensors take");
      const RunOutcome outcome = run_kernel(services_, request, first.start(),
                                            receive_inputs(*stream, input_sizes(request, first.start())),
                                            patience_of<pb::RunReply>(*context, *stream));
      pb::RunReply reply;
      const auto send_chunk = [&](pb::Chunk&& chunk) {
        *reply.mutable_chunk() = std::move(chunk);
        return stream->Write(reply);
      };
      if (outcome.output) send_blob(*outcome.output, send_chunk);
      *reply.mutable_end() = outcome.end;
      send(*stream, reply);
    });
  }

  grpc::Status Export(ServerContext* context, const pb::ExportRequest* request,
                      ServerWriter<pb::ExportReply>* stream) override {
    return reception_.answer(context, {"Export", Role::read, Method::lasting}, [&] {
      telling_of_misses(*stream, [&] {
        pb::ExportReply reply;
        *reply.mutable_package() =
            export_kernel(services_, *request, patience_of<pb::ExportReply>(*context, *stream));
        send(*stream, reply);
      });
    });
  }

  grpc::Status Fetch(ServerContext* context, const pb::ExportRequest* request,
                     ServerWriter<pb::FetchReply>* stream) override {
    return reception_.answer(context, {"Fetch", Role::read, Method::lasting}, [&] {
      telling_of_misses(*stream, [&] {
        for (pb::ShippedKernel& kernel :
             kernels_to_ship(services_, *request, patience_of<pb::FetchReply>(*context, *stream))) {
          pb::FetchReply reply;
          *reply.mutable_kernel() = std::move(kernel);
          send(*stream, reply);
        }
      });
    });
  }

 private:
  std::vector<Blob> receive_inputs(grpc::ServerReaderWriter<pb::RunReply, pb::RunRequest>& stream,
                                   const std::vector<uintmax_t>& expected) const {
    const InputError mismatch(concat("expected tensors of ", join(expected, ", "), " bytes"));
    BlobReceiver receiver(blobs_.folder());
    uintmax_t bytes = 0;
    size_t blobs = 0;
    for (pb::RunRequest message; stream.Read(&message); receiver.add(message.chunk())) {
      bytes += message.chunk().data().size();
      if (blobs == expected.size() || bytes > expected[blobs]) throw InputError(mismatch);
      if (!message.chunk().digest().empty() && std::exchange(bytes, 0) != expected[blobs++])
        throw InputError(mismatch);
    }
    std::vector<Blob> inputs = receiver.take();
    if (inputs.size() != expected.size()) throw InputError(mismatch);
    return inputs;
  }

  Reception& reception_;
  const Services services_;
  JobManager& jobs_;
  BlobStore& blobs_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_tuner_service(Reception& reception, const Services& services,
                                                  JobManager& jobs, BlobStore& blobs) {
  return std::make_shared<TunerService>(reception, services, jobs, blobs);
}

}  // namespace tunerd
