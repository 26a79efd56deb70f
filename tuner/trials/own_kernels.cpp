#include "tuner/trials/own_kernels.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <map>
#include <set>

#include "base/text.h"
#include "db/jobs.h"
#include "db/kernel_data.h"
#include "proto/convert.h"

namespace tunerd {
namespace {

bool leaves_overrides_open(const pb::Query& query) {
  return query.workload().has_kernel() && !query.workload().kernel().has_overrides();
}

pb::Query with_overrides_of_first(const Services& services, pb::Query query, const Request& request,
                                  const std::string& cache,
                                  const std::function<bool(const db::KernelVariant&)>& suits) {
  services.database.read([&](db::Connection& reader) {
    const auto variants =
        db::kernel_variants(reader, request.workload.shape(), request.op->fingerprint(), cache);
    const auto found = std::ranges::find_if(variants, suits);
    if (found == variants.end()) return;
    const pb::UserKernel earlier = db::query_of_task(reader, found->job, found->task).workload().kernel();
    if (earlier.has_overrides())
      *query.mutable_workload()->mutable_kernel()->mutable_overrides() = earlier.overrides();
  });
  return query;
}

std::string line_of(std::string_view text, int64_t number) {
  for (; number > 1; --number) {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  constexpr size_t longest_line = 240;
  return valid_utf8(trim(text.substr(0, text.find('\n'))).substr(0, longest_line));
}

}  // namespace

bool has_user_kernel(const pb::JobSpec& spec) {
  return spec.query().workload().has_kernel() ||
         std::ranges::any_of(spec.parts(), [](const pb::Part& part) { return part.workload().has_kernel(); });
}

void expect_kernels_allowed(const Services& services) {
  if (services.allows_kernels) return;
  throw std::runtime_error(
      "this daemon takes no code: --kernel needs one that was started with --allow-kernels, and where there "
      "are tokens, one with the role code");
}

pb::Query with_served_overrides(const Services& services, pb::Query query) {
  if (!leaves_overrides_open(query)) return query;
  const Request request(query);
  return with_overrides_of_first(services, query, request, request.cache,
                                 [&](const db::KernelVariant& variant) {
                                   return variant.has_record && request.choose({variant.device});
                                 });
}

pb::Query with_last_reference(const Services& services, pb::Query query) {
  if (!leaves_overrides_open(query)) return query;
  const Request request(query);
  if (!request.is_unchecked()) return query;
  return with_overrides_of_first(services, query, request, "",
                                 [](const db::KernelVariant& variant) { return !variant.unchecked; });
}

std::string census_report(const user::Task& task, const Architecture& architecture) {
  const user::Census census = task.census(architecture);
  std::string text = std::format("{}{:.0f} of {:.0f} combinations of the knobs {} legal on {}.",
                                 census.estimated ? "By a sample, about " : "", census.legal,
                                 census.combinations, census.legal == 1 ? "is" : "are", architecture.name);
  if (census.removals.empty()) return text;
  text += std::format("\n  {:>12} {:>12}  {}", "removes", "it alone", "rule");
  for (const user::Census::Removal& removal : census.removals)
    text += std::format("\n  {:>12.0f} {:>12.0f}  {}", removal.fails, removal.alone, removal.rule);
  return valid_utf8(text);
}

void quote_source(const user::Kernel& kernel, pb::Failure& failure) {
  const std::string& message = failure.message();
  std::map<size_t, std::string> quotes;
  std::set<std::string> places;
  for (const user::SourceFile& file : kernel.files) {
    const std::string mark = file.name + ':';
    for (size_t at = message.find(mark); at != std::string::npos; at = message.find(mark, at + 1)) {
      // Not the end of another file's name.
      if (at > 0 && std::string_view(" (`'\"").find(message[at - 1]) == std::string_view::npos) continue;
      int64_t number = 0;
      std::from_chars(message.data() + at + mark.size(), message.data() + message.size(), number);
      const std::string place = concat(mark, number);
      if (number > 0 && places.insert(place).second)
        quotes[at] = concat("  ", valid_utf8(place), " | ", line_of(file.text, number), '\n');
    }
  }
  std::string lines;
  for (const auto& entry : quotes) lines += entry.second;
  std::string& log = *failure.mutable_log();
  log.insert(log.starts_with(message + '\n') ? message.size() + 1 : 0, lines);
}

}  // namespace tunerd
