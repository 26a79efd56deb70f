#pragma once

// The files that describe an export. They leave out what can change while its kernels stay the same, as a
// record's time and number.

#include <string>

#include "builder/export/exported.h"

namespace tunerd {

std::string header_text(const Exported& exported);
// docs/export.md lists the keys.
std::string manifest_text(const Exported& exported);

}  // namespace tunerd
