#include "builder/export/carried.h"

#define TUNERD_CARRY(name, path)                                               \
  asm(".pushsection .rodata\n"                                                 \
      "tunerd_" #name "_begin: .incbin \"" path                                \
      "\"\n"                                                                   \
      "tunerd_" #name "_end: .popsection");                                    \
  extern "C" [[gnu::visibility("hidden")]] const char tunerd_##name##_begin[]; \
  extern "C" [[gnu::visibility("hidden")]] const char tunerd_##name##_end[];   \
  std::string_view name() {                                                    \
    return {tunerd_##name##_begin, tunerd_##name##_end};                       \
  }

namespace tunerd::carried {

TUNERD_CARRY(checks, TUNERD_SOURCES "/checks.ll")
TUNERD_CARRY(checks_x86, TUNERD_SOURCES "/checks_x86.ll")
TUNERD_CARRY(checks_arm, TUNERD_SOURCES "/checks_arm.ll")
TUNERD_CARRY(launcher, TUNERD_LAUNCHER)

}  // namespace tunerd::carried
