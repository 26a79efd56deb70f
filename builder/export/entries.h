#pragma once

#include <string>
#include <vector>

#include "builder/export/exported.h"

namespace tunerd {

// The functions that the header declares, as LLVM's text. Each checks what it can, and then calls a function
// of the kernel's own object file, which stays as it was timed.
std::string entries_text(const Exported& exported, bool for_arm);

// The name that they call such a function by. `suffix` is as `_pack`, or empty.
std::string inner_name(const ExportedKernel& kernel, const std::string& suffix);
// The suffixes of the functions that the kernel's object file has.
std::vector<std::string> inner_suffixes(const ExportedKernel& kernel);

}  // namespace tunerd
