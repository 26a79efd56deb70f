#pragma once

// Version 0.1 names an operator, and leaves the template to the target and to a key in the config. Version
// 0.2 names the template. These take the checked `i` of an old line.

#include <optional>

#include "formats/logs/autotvm.h"

namespace tunerd::logs {

// The workload by which later releases of TVM ask for the same template. Nothing where that is not known.
std::optional<TvmWorkload> successor_of(const JsonValue& input);

// The operator, with its key as in "conv2d (int8)", and its args in the form of version 0.2.
TvmWorkload old_workload(const JsonValue& input);

}  // namespace tunerd::logs
