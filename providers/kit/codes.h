#pragma once

namespace tunerd::plugin {

// What the functions of an export return. Users' programs depend on the numbers.
namespace code {
inline constexpr int success = 0;
inline constexpr int failed = 1;
inline constexpr int bad_pointer = 2;
inline constexpr int wrong_device = 3;
inline constexpr int no_driver = 4;
}  // namespace code

}  // namespace tunerd::plugin
