#include "tuner/shipping.h"

#include "tuner/best.h"

namespace tunerd {

std::vector<pb::ShippedKernel> kernels_to_ship(const Services& services, const pb::ExportRequest& wanted,
                                               const Patience& /*patience*/) {
  std::vector<pb::ShippedKernel> kernels;
  for (const pb::Part& part : parts_or_workload(wanted.parts(), wanted.query())) {
    const db::StoredRecord stored = find_best(services, Request(query_for(part, wanted.query())), false);
    pb::ShippedKernel& kernel = kernels.emplace_back();
    *kernel.mutable_part() = part;
    *kernel.mutable_record() = stored.record;
    *kernel.mutable_artifact() = *kernel_of(services, stored);
  }
  return kernels;
}

}  // namespace tunerd
