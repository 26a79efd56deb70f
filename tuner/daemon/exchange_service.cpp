#include <exchange.grpc.pb.h>

#include <mutex>

#include "program/log.h"
#include "tuner/daemon/rpc_services.h"
#include "tuner/exchange/dump.h"
#include "tuner/exchange/import.h"

namespace tunerd {
namespace {

using grpc::ServerContext;

class ExchangeService final : public pb::Exchange::Service {
 public:
  ExchangeService(Reception& reception, db::Database& database)
      : reception_(reception), database_(database) {}

  grpc::Status Import(ServerContext* context,
                      grpc::ServerReaderWriter<pb::ImportReply, pb::ImportBatch>* stream) override {
    return reception_.answer(context, {"Import", Role::tune, Method::lasting},
                             [&](const std::string& caller) {
                               bool has_kernels = false;
                               const std::function<void()> admit_kernels = [&] {
                                 if (std::exchange(has_kernels, true)) return;
                                 admit_admin(context);
                                 log::info("importing a dump", {{"from", caller}});
                               };
                               for (pb::ImportBatch batch; stream->Read(&batch);) {
                                 std::unique_lock turn(importing_);
                                 const pb::ImportReply reply = import_batch(database_, batch, admit_kernels);
                                 turn.unlock();
                                 send(*stream, reply);
                               }
                             });
  }

  grpc::Status Dump(ServerContext* context, const pb::DumpRequest* request,
                    grpc::ServerWriter<pb::DumpReply>* stream) override {
    return reception_.answer(context, {"Dump", Role::read, Method::lasting}, [&] {
      dump_database(database_, *request, [&](const pb::DumpReply& reply) { send(*stream, reply); });
    });
  }

 private:
  void admit_admin(ServerContext* context) {
    try {
      reception_.admit(context, {"Import", Role::admin, Method::unmetered});
    } catch (const Forbidden& error) {
      throw Forbidden(std::string("a dump of tunerd's own holds kernels that runners will load: ") +
                      error.what());
    }
  }

  Reception& reception_;
  db::Database& database_;
  // Imports take turns, so the writer is free while a batch is parsed, and a job waits for one batch at most.
  std::mutex importing_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_exchange_service(Reception& reception, db::Database& database) {
  return std::make_shared<ExchangeService>(reception, database);
}

}  // namespace tunerd
