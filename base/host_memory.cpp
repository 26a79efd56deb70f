#include "base/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace tunerd {

int64_t host_memory_bytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* container_limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t limit = 0; std::ifstream(container_limit) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace tunerd
