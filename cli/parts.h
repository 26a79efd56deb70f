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
  };

  std::string name;            // Of the file, without its folder.
  std::vector<pb::Part> list;  // Distinct, in their one spelling, in the order of first use.
  std::vector<Skipped> skipped;
  std::vector<std::string> notes;  // Sentences for the user, as that f32 keeps it off the tensor cores.
};

// Applies --dtype, --threads and the like to each. Throws InputError.
Parts read_parts(const Options& options);

}  // namespace tunerd
