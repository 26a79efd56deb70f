#pragma once

#include <memory>

#include "tuner/daemon/blob_store.h"
#include "tuner/daemon/reception.h"
#include "tuner/jobs/job_manager.h"

namespace grpc {
class Service;
}

namespace tunerd {

struct DaemonSettings;

// The services of proto/. What they are given must outlive them.
std::shared_ptr<grpc::Service> make_tuner_service(Reception& reception, const Services& services,
                                                  JobManager& jobs, BlobStore& blobs);
std::shared_ptr<grpc::Service> make_records_service(Reception& reception, const Services& services,
                                                    JobManager& jobs, const DaemonSettings& settings);
std::shared_ptr<grpc::Service> make_served_service(Reception& reception, const Services& services);
std::shared_ptr<grpc::Service> make_inquiry_service(Reception& reception, const Services& services);
std::shared_ptr<grpc::Service> make_exchange_service(Reception& reception, db::Database& database);
std::shared_ptr<grpc::Service> make_kernel_data_service(Reception& reception, const Services& services,
                                                        BlobStore& blobs);
std::shared_ptr<grpc::Service> make_dashboard_service(Reception& reception, const Services& services,
                                                      JobManager& jobs);
std::shared_ptr<grpc::Service> make_pool_service(Reception& reception, Tracker& tracker,
                                                 const BlobStore& blobs);
std::shared_ptr<grpc::Service> make_admin_service(Reception& reception, Gate& gate, db::Database& database,
                                                  BlobStore& blobs);

}  // namespace tunerd
