#pragma once

#include <exchange.pb.h>

#include <cstddef>

namespace tunerd {

namespace pb = v1;

// A batch is one transaction, for which running jobs wait.
inline constexpr int most_batch_lines = 4096;
inline constexpr size_t most_batch_bytes = 1 << 20;
inline constexpr size_t longest_batch_name = 1024;

}  // namespace tunerd
