#pragma once

// How a user's files appear to the compiler, in a trial and in the folder that reproduces it.

#include <algorithm>
#include <filesystem>
#include <string>

#include "schedules/user/kernel.h"

namespace tunerd::cuda {

inline std::string text_of(const user::SourceFile& file) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  return file.text.substr(file.text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

// Deep enough that no name with `..` leads out of the root.
inline std::string working_folder_for(const user::Kernel& kernel, std::string root) {
  std::ptrdiff_t depth = 0;
  for (const user::SourceFile& file : kernel.files) {
    const std::filesystem::path name = std::filesystem::path(file.name).lexically_normal();
    depth = std::max(depth, std::count(name.begin(), name.end(), ".."));
  }
  while (depth-- > 0) root += "/_";
  return root;
}

}  // namespace tunerd::cuda
