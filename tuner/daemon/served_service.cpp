#include <served.grpc.pb.h>

#include "tuner/answers/served.h"
#include "tuner/daemon/rpc_services.h"

namespace tunerd {
namespace {

using grpc::ServerContext;

class ServedService final : public pb::Served::Service {
 public:
  ServedService(Reception& reception, const Services& services)
      : reception_(reception), services_(services) {}

  grpc::Status Find(ServerContext* context, const pb::FindRequest* wanted,
                    pb::ShippedKernel* found) override {
    return reception_.answer(context, {"Find", Role::read, Method::brief},
                             [&] { *found = find_served(services_, *wanted); });
  }

  grpc::Status All(ServerContext* context, const pb::Query* narrowing,
                   grpc::ServerWriter<pb::ServedReply>* stream) override {
    return reception_.answer(context, {"All", Role::read, Method::lasting}, [&] {
      list_served(services_, *narrowing, [&](const pb::ServedReply& reply) { send(*stream, reply); });
    });
  }

 private:
  Reception& reception_;
  const Services services_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_served_service(Reception& reception, const Services& services) {
  return std::make_shared<ServedService>(reception, services);
}

}  // namespace tunerd
