#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tunerd::logs {

// A log, reduced to its workloads.
struct Summary {
  struct Entry {
    std::string target;
    std::string task;
    std::string args;
    int64_t first_line = 0;
    int64_t trials = 0;
    std::optional<double> best_ms;
  };
  struct BadLine {
    int64_t number = 0;
    std::string reason;
  };

  std::vector<Entry> entries;      // In the order of their first lines.
  std::vector<BadLine> bad_lines;  // The first few.
  int64_t bad_line_count = 0;
};

// Reads an AutoTVM log, or the lines of such logs in a dump. Throws InputError, which does not name the file.
Summary summarise(const std::string& path);

}  // namespace tunerd::logs
