#pragma once

#include "cli/parts.h"

namespace tunerd {

// The workloads of --from-log, with the log's times. Throws InputError.
Parts read_log_parts(const Options& options);

// What the log achieved for a part, in words: a line for each of its targets.
std::vector<std::string> logged_lines(const Parts& parts, size_t part);

}  // namespace tunerd
