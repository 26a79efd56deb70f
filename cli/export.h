#pragma once

#include "cli/options.h"

namespace tunerd {

// Throws InputError unless --name and --out are given, and will do.
void check_export_flags(const Options& options);

// Writes the package's files to --out, and prints what was written.
void write_package(const pb::Package& package, const Options& options);

}  // namespace tunerd
