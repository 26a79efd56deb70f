#pragma once

// The lines of AutoTVM's logs, versions 0.1 and 0.2.

#include <optional>
#include <string>
#include <string_view>

#include "base/failure.h"
#include "formats/logs/json_line.h"

namespace tunerd::logs {

// What TVM ranks together, and the target as the log spells it.
struct TvmWorkload {
  std::string target;
  std::string task;
  std::string args;  // A compact JSON array, in the form of version 0.2.

  auto operator<=>(const TvmWorkload&) const = default;
};

struct TvmTrial {
  TvmWorkload workload;
  bool is_old = false;        // Version 0.1.
  bool has_successor = true;  // False for an old line whose task has no known name in version 0.2.
  int error_no = 0;
  std::optional<double> time_ms;  // The mean of its costs, unless it failed.
  double unix_time = 0;           // Zero if it has none.
  int64_t config_index = 0;
  // Equal for the lines of one measurement of a workload, however they are spaced, and in either version.
  std::string measurement;

  Status status() const;
  // AutoTVM's name for the failure, in words. Empty if there is none.
  std::string failure() const;
};

// These take a line whose format is AutoTVM's, and throw InputError if it is malformed.
TvmTrial read_trial(const JsonValue& line);
// A JSON object with a value for each knob.
std::string knobs_of(const JsonValue& line);
// A line of version 0.2 as it is, and an old one as its successor. Empty if it has none.
std::string in_version_2(std::string_view line);

// A line of our dump may hold a line of a log. Empty if this one does not.
std::string_view log_line_in(const JsonValue& dump_line);

}  // namespace tunerd::logs
