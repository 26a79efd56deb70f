#pragma once

// Files that the builder carries in itself, to put into exports.

#include <string_view>

namespace tunerd::carried {

std::string_view checks();
std::string_view checks_x86();
std::string_view checks_arm();
// cuda/launcher.cpp behind providers/kit/gpu_binding.cpp, as an object file for the builder's processor.
std::string_view launcher();

}  // namespace tunerd::carried
