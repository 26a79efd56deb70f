#include "formats/logs/summary.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "formats/logs/autotvm.h"
#include "formats/logs/line_reader.h"
#include "formats/logs/recognise.h"

namespace tunerd::logs {
namespace {

constexpr size_t most_bad_lines = 20;
constexpr size_t most_entries = 100'000;

TvmTrial trial_in(const TextLine& line) {
  if (!line.fault.empty()) throw InputError(line.fault);
  const JsonLine json(line.text);
  if (format_of(json.root()) == LineFormat::autotvm) return read_trial(json.root());
  if (log_line_in(json.root()).empty()) throw InputError("it is a result of tunerd's own, not of a log");
  return read_trial(JsonLine(log_line_in(json.root())).root());
}

}  // namespace

Summary summarise(const std::string& path) {
  LineReader reader(path);
  refuse_foreign_file(reader.head());
  Summary summary;
  std::map<TvmWorkload, size_t> positions;
  for (TextLine line; reader.next(line);) {
    TvmTrial trial;
    try {
      trial = trial_in(line);
    } catch (const InputError& error) {
      ++summary.bad_line_count;
      if (summary.bad_lines.size() < most_bad_lines) summary.bad_lines.push_back({line.number, error.what()});
      continue;
    }
    const TvmWorkload& workload = trial.workload;
    const auto [position, is_new] = positions.try_emplace(workload, positions.size());
    if (positions.size() > most_entries)
      throw InputError(concat("it has more than ", most_entries, " workloads"));
    if (is_new) summary.entries.push_back({workload.target, workload.task, workload.args, line.number});
    Summary::Entry& entry = summary.entries[position->second];
    ++entry.trials;
    // A cost of zero is how people force a config on TVM by hand.
    if (trial.time_ms > 0 && (!entry.best_ms || trial.time_ms < entry.best_ms)) entry.best_ms = trial.time_ms;
  }
  return summary;
}

}  // namespace tunerd::logs
