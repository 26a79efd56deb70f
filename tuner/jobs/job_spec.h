#pragma once

#include <string>

#include "proto/messages.h"

namespace tunerd {

// Puts the spec in its one spelling, and returns what the same command has in common with it. Throws
// InputError.
std::string check_spec(pb::JobSpec& spec);

}  // namespace tunerd
