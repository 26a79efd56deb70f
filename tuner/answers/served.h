#pragma once

// The calls of proto/served.proto.

#include <served.pb.h>

#include <functional>

#include "proto/messages.h"
#include "tuner/services.h"

namespace tunerd {

// Throws NotFoundError or InputError.
pb::ShippedKernel find_served(const Services& services, const pb::FindRequest& wanted);

void list_served(const Services& services, const pb::Query& narrowing,
                 const std::function<void(const pb::ServedReply&)>& send);

}  // namespace tunerd
