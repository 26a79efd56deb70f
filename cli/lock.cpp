#include <algorithm>
#include <format>
#include <map>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/locked.h"
#include "cli/lookup.h"
#include "cli/prose.h"
#include "proto/convert.h"
#include "tuner/likeness.h"

namespace tunerd {
namespace {

using Change = lock::File::Change;
using Changes = std::vector<std::pair<pb::Record, std::string>>;

const char* name_of(Change change) {
  switch (change) {
    case Change::added:
      return "added";
    case Change::updated:
      return "updated";
    case Change::removed:
      return "removed";
    default:
      return "unchanged";
  }
}

std::string user_of(const Options& options) {
  return options.names_many() ? name_of_many(options) : lock::no_model;
}

void add_entries(const Options& options, const pb::ExportRequest& wanted, const std::set<std::string>& users,
                 std::vector<lock::Entry>& entries) {
  for (pb::ShippedKernel& kernel : fetch_kernels(options, wanted))
    entries.push_back({std::move(kernel), normalized(wanted.query().provider()) == "own", users});
}

// Those that are served now for the file's entries.
std::vector<lock::Entry> renewed_entries(const Options& options) {
  const lock::File file(options.lock_file);
  std::map<std::string, pb::ExportRequest> requests;
  for (const size_t index : entries_on_target(file, options)) {
    const lock::Entry& entry = file.entries()[index];
    const pb::Record& record = entry.kernel.record();
    pb::Query query;
    aim_at(query, record.device());
    query.set_cache(record.cache());
    query.set_provider(entry.own_only ? "own" : "all");
    query.set_nearest(options.nearest || record.nearest());
    pb::ExportRequest& request = requests[query.SerializeAsString()];
    *request.mutable_query() = query;
    pb::Part& part = *request.add_parts();
    *part.mutable_workload() = file.workload(index);
    part.set_count(1);
  }
  std::vector<lock::Entry> entries;
  for (const auto& group : requests) add_entries(options, group.second, {}, entries);
  return entries;
}

// A model's own kernel takes the place of one that was borrowed for any model of its architecture.
Change put(lock::File& file, lock::Entry entry) {
  lock::Entry stand_in{entry.kernel};
  pb::Device& device = *stand_in.kernel.mutable_record()->mutable_device();
  if (is_any_model(device)) return file.put(std::move(entry));
  device.set_model(device.architecture());
  const auto found = std::ranges::find(file.entries(), stand_in.identity(), &lock::Entry::identity);
  if (found == file.entries().end()) return file.put(std::move(entry));
  entry.locked_for.insert(found->locked_for.begin(), found->locked_for.end());
  file.remove(found - file.entries().begin());
  file.put(std::move(entry));
  return Change::updated;
}

Changes put_entries(const Options& options) {
  // A fault of the file is better told before any work.
  if (std::error_code absent; std::filesystem::file_size(options.lock_file, absent) > 0 && !absent)
    const lock::File readable(options.lock_file);
  std::vector<lock::Entry> entries;
  if (options.all) {
    entries = renewed_entries(options);
  } else {
    add_entries(options, wanted_records(options), {user_of(options)}, entries);
  }
  Changes changes;
  lock::File::update(options.lock_file, [&](lock::File& file) {
    for (const lock::Entry& entry : entries)
      changes.emplace_back(entry.kernel.record(), name_of(put(file, entry)));
  });
  return changes;
}

Changes remove_entries(const Options& options) {
  Changes changes;
  lock::File::update(options.lock_file, [&](lock::File& file) {
    if (!options.names_many()) {
      const LockedPart locked = find_locked(file, options).front();
      if (!locked.entry) throw NotFoundError(locked.miss);
      changes.emplace_back(file.entries()[*locked.entry].key(), name_of(Change::removed));
      return file.remove(*locked.entry);
    }
    const std::vector<size_t> indices = entries_on_target(file, options);
    for (auto index = indices.rbegin(); index != indices.rend(); ++index) {
      const pb::Record record = file.entries()[*index].key();
      if (const Change change = file.release(*index, user_of(options)); change != Change::none)
        changes.emplace(changes.begin(), record, name_of(change));
    }
    if (changes.empty())
      throw NotFoundError(concat(options.lock_file, " has no entry for ", user_of(options)));
  });
  return changes;
}

}  // namespace

int lock_command(const Options& given) {
  Options options = given;
  if (options.lock_file.empty()) options.lock_file = "tunerd.lock";
  if (options.all == names_a_workload(options)) throw InputError("give one of a workload, --model and --all");
  if (options.remove && (options.all || options.nearest || options.queue))
    throw InputError("--remove takes a workload or --model, and not --all, --nearest or --queue");
  const Changes changes = options.remove ? remove_entries(options) : put_entries(options);

  const std::string folder = lock::Folder(options.lock_file).path();
  std::string text;
  for (const auto& [record, change] : changes) {
    text += std::format("{:<10}{}\n", change, record_flags(record));
    if (record.nearest())
      text += std::format("{:<10}borrowed from {}; {}\n", "", record.borrowed_from(), record.checked());
    if (record.stale()) text += std::format("{:<10}stale: {}\n", "", record.stale_because());
  }
  print(options.json ? lock_json(options.lock_file, folder, changes)
                     : concat(text, "Commit ", options.lock_file, " and ", folder,
                              ". To build from them:\n  tune export --locked ", shell_word(options.lock_file),
                              " --name NAME --out DIR"));
  return exit_code::done;
}

}  // namespace tunerd
