#include <inquiry.grpc.pb.h>

#include "db/kernel_data.h"
#include "tuner/answers/inquiry.h"
#include "tuner/daemon/rpc_services.h"

namespace tunerd {
namespace {

using grpc::ServerContext;

class InquiryService final : public pb::Inquiry::Service {
 public:
  InquiryService(Reception& reception, const Services& services)
      : reception_(reception), services_(services) {}

  grpc::Status History(ServerContext* context, const pb::HistoryRequest* wanted,
                       grpc::ServerWriter<pb::HistoryReply>* stream) override {
    return reception_.answer(context, {"History", Role::read, Method::lasting}, [&] {
      tell_history(services_, *wanted, [&](const pb::HistoryReply& reply) { send(*stream, reply); });
    });
  }

  grpc::Status Evidence(ServerContext* context, const pb::TrialRef* trial,
                        pb::TrialEvidence* evidence) override {
    return reception_.answer(context, {"Evidence", Role::read, Method::brief},
                             [&] { *evidence = gather_evidence(services_, *trial); });
  }

  grpc::Status File(ServerContext* context, const pb::FileRef* file,
                    grpc::ServerWriter<pb::FilePiece>* stream) override {
    return reception_.answer(context, {"File", Role::read, Method::lasting}, [&] {
      services_.database.read([&](db::Connection& reader) {
        db::read_kernel_data(reader, file->sha256(), [&](std::string_view bytes) {
          pb::FilePiece piece;
          piece.set_data(bytes);
          send(*stream, piece);
        });
      });
    });
  }

 private:
  Reception& reception_;
  const Services services_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_inquiry_service(Reception& reception, const Services& services) {
  return std::make_shared<InquiryService>(reception, services);
}

}  // namespace tunerd
