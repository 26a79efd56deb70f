#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/messages.h"

namespace tunerd {

// The files of an export, by name; docs/export.md lists them. The libraries hold the machine code that was
// timed. The same task gives the same bytes. Throws TrialError.
std::map<std::string, std::string> make_package(const pb::ExportTask& task);

// The C name of each kernel in those files.
std::vector<std::string> exported_functions(const pb::ExportTask& task);

}  // namespace tunerd
