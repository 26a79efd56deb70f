#pragma once

// Gathers what proto/inquiry.proto describes. Both throw NotFoundError.

#include <inquiry.pb.h>

#include <functional>

#include "proto/messages.h"
#include "tuner/services.h"

namespace tunerd {

void tell_history(const Services& services, const pb::HistoryRequest& wanted,
                  const std::function<void(const pb::HistoryReply&)>& send);
pb::TrialEvidence gather_evidence(const Services& services, const pb::TrialRef& trial);

}  // namespace tunerd
