#pragma once

#include <vector>

#include "proto/messages.h"
#include "tuner/services.h"

namespace tunerd {

// The served kernel of each part, or with no parts of the query's workload. Throws NotFoundError.
std::vector<pb::ShippedKernel> kernels_to_ship(const Services& services, const pb::ExportRequest& wanted,
                                               const Patience& patience);

}  // namespace tunerd
