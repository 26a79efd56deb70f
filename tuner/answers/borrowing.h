#pragma once

#include <optional>

#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

struct Borrowed {
  pb::Record record;  // Of the request's workload. It has no time.
  Kernel kernel;
};

// Builds the config of the most similar record for the request's own workload and device, and checks it as
// far as the pool can. Nothing if no config passes; `objections` then says why each one did not.
std::optional<Borrowed> borrow(const Services& services, const Request& request, const Patience& patience,
                               std::vector<std::string>& objections);

}  // namespace tunerd
