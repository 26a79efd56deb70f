#pragma once

// Object files and libraries, as bytes, made with no system tool. Equal inputs give equal bytes.
// Failures are thrown as TrialError.

#include <map>
#include <string>
#include <vector>

namespace tunerd {

std::string link_shared_library(const std::vector<std::string>& objects, const std::string& soname);
// The members are named after the stem.
std::string make_static_library(const std::vector<std::string>& objects, const std::string& stem);
// Otherwise it is for x86-64.
bool is_for_arm(const std::string& object);

// Leaves the machine code as it is. Other objects can use the new names, but a shared library does not show
// them.
std::string rename_symbols(const std::string& object, const std::map<std::string, std::string>& new_names);
// The same, but it also gives data sections new contents, and makes every other symbol local.
std::string specialise(const std::string& object, const std::map<std::string, std::string>& sections,
                       const std::map<std::string, std::string>& new_names);

}  // namespace tunerd
