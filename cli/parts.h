#pragma once

#include <string>
#include <vector>

#include "cli/options.h"

namespace tunerd {

// The workloads of --model or --from-log.
struct Parts {
  struct Skipped {
    std::string node;
    std::string reason;
    std::string op;  // Of a model's node.
  };
  // What a log's lines achieved for one part, on one of the log's targets.
  struct Logged {
    size_t part = 0;  // In `list`.
    std::string target;
    std::string task;    // The log's name for the template of the fastest line.
    double time_ms = 0;  // Zero: no line has a time.
    int64_t trials = 0;
    std::string differs;  // How the log's workload differs from the part, if it does.
  };

  std::string name;            // Of the file, without its folder.
  std::vector<pb::Part> list;  // Distinct, in their one spelling, in the order of first use.
  std::vector<Skipped> skipped;
  std::vector<std::string> notes;  // Sentences for the user, as that f32 keeps it off the tensor cores.
  std::vector<Logged> logged;
  std::vector<std::vector<std::string>> fused;  // Of a model: for each of `list`, the nodes in its epilogue.
};

// Applies --dtype, --threads and the like to each. Throws InputError.
Parts read_parts(const Options& options);

}  // namespace tunerd
