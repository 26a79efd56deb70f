#include <records.grpc.pb.h>

#include "program/log.h"
#include "proto/convert.h"
#include "tuner/answers/backlog.h"
#include "tuner/answers/marks.h"
#include "tuner/daemon/rpc_services.h"
#include "tuner/daemon/settings.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

using grpc::ServerContext;

class RecordsService final : public pb::Records::Service {
 public:
  RecordsService(Reception& reception, const Services& services, JobManager& jobs,
                 const DaemonSettings& settings)
      : reception_(reception), services_(services), jobs_(jobs), settings_(settings) {}

  grpc::Status List(ServerContext* context, const pb::Query* query, pb::RecordList* list) override {
    return reception_.answer(context, {"List", Role::read, Method::brief},
                             [&] { *list = list_records(services_, *query); });
  }

  grpc::Status Mark(ServerContext* context, const pb::MarkRequest* mark, pb::RecordList* list) override {
    return reception_.answer(context, {"Mark", Role::tune, Method::brief}, [&](const std::string& caller) {
      mark_record(services_, *mark);
      log::info("record marked", {{"action", pb::MarkRequest::Action_Name(mark->action())},
                                  {"workload", workload_flags(mark->query().workload())},
                                  {"record", mark->record()},
                                  {"config", mark->config()},
                                  {"by", caller}});
      *list = list_records(services_, mark->query());
    });
  }

  grpc::Status Queue(ServerContext* context, const pb::JobSpec* spec, pb::QueueReply* reply) override {
    const Method method{"Queue", role_to_tune(has_user_kernel(*spec)), Method::brief};
    return reception_.answer(context, method, [&](const std::string& caller) {
      if (method.needs == Role::code) expect_kernels_allowed(services_);
      *reply = queue_misses(services_, *spec, settings_.most_jobs);
      if (reply->job() == 0) return;
      log::info("job queued", {{"job", reply->job()}, {"by", caller}});
      // An embedded daemon ends with its command, and leaves the job to another.
      if (!settings_.embedded) jobs_.adopt_orphans(false);
    });
  }

  grpc::Status Stale(ServerContext* context, const pb::Empty* /*nothing*/,
                     grpc::ServerWriter<pb::JobSpec>* stream) override {
    return reception_.answer(context, {"Stale", Role::read, Method::lasting}, [&] {
      for (const pb::JobSpec& spec : stale_workloads(services_)) send(*stream, spec);
    });
  }

 private:
  Reception& reception_;
  const Services services_;
  JobManager& jobs_;
  const DaemonSettings& settings_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_records_service(Reception& reception, const Services& services,
                                                    JobManager& jobs, const DaemonSettings& settings) {
  return std::make_shared<RecordsService>(reception, services, jobs, settings);
}

}  // namespace tunerd
