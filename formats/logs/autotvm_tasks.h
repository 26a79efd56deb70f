#pragma once

#include <string>
#include <vector>

#include "schedules/operator.h"

namespace tunerd::logs {

struct MappedTask {
  Workload workload;  // Checked, and in its one spelling.
  // In what the log's task is not quite ours, as "its x is uint8". The layout of the weights never counts,
  // since a kernel packs them once.
  std::vector<std::string> differences;
};

// Our workload for a task of TVM's. Throws InputError, which says why there is none.
MappedTask map_task(const std::string& task, const std::string& args);

}  // namespace tunerd::logs
