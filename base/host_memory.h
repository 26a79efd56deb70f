#pragma once

#include <cstdint>

namespace tunerd {

// What the host has, or the container's limit if that is less.
int64_t host_memory_bytes();

}  // namespace tunerd
