#pragma once

// The lines of a lock file: a version, and then sections of `key = value`. It knows no key.

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tunerd::lock {

struct Field {
  std::string key;  // In lower case.
  std::string value;
  size_t line = 0;

  bool operator==(const Field& other) const { return key == other.key && value == other.value; }
};

struct Section {
  std::string heading;  // Without its brackets, and with single spaces.
  std::vector<Field> fields;
  size_t line = 0;
  // As they were read, from just after the section before. Empty in a new one.
  std::vector<std::string> lines;

  // Keeps the comments, and every line whose field stays.
  void rewrite(std::string new_heading, std::vector<Field> new_fields);
};

struct Text {
  // That of a new file.
  Text();
  // Throws what fault_at() makes.
  Text(std::string_view bytes, const std::string& file_name);

  // What was read and not rewritten comes back as it was.
  std::string bytes() const;

  std::vector<std::string> opening;  // Up to the version.
  std::vector<Section> sections;
  std::vector<std::string> closing;
  std::string line_end = "\n";
};

InputError fault_at(const std::string& file_name, size_t line, const std::string& what);

}  // namespace tunerd::lock
