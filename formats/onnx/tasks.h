#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "schedules/operator.h"

namespace tunerd::models {

// Each node of the model is named once: among a task's nodes, among its fused ones, or as skipped.
struct ModelTasks {
  struct Task {
    Workload workload;               // In its one spelling.
    std::vector<std::string> nodes;  // One for each call.
    std::vector<std::string> fused;
  };
  struct Skipped {
    std::string node;
    std::string op;
    std::string reason;
  };

  std::vector<Task> tasks;  // Distinct, in the order of first use.
  std::vector<Skipped> skipped;
  std::vector<std::string> notes;
};

// `flags` gives every task its layout, threads and the like, and its dtype unless that is empty.
// Throws InputError.
ModelTasks read_tasks(const std::filesystem::path& file, const std::vector<std::string>& input_shapes,
                      const Workload& flags);

}  // namespace tunerd::models
