#pragma once

// The problem and the config of an exported kernel. The builder fills in the two sections.

#include "providers/plugin.h"

namespace tunerd::plugin {

// Not const, or the compiler would take these for the real contents.
[[gnu::section(".data.tunerd_problem"), gnu::used]] inline constinit Problem bound_problem{};
[[gnu::section(".data.tunerd_config"), gnu::used,
  gnu::aligned(64)]] inline constinit std::array<char, 1> bound_config{};

}  // namespace tunerd::plugin
