#include "tuner/answers/marks.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "db/marks.h"
#include "proto/config_json.h"
#include "schedules/config_match.h"
#include "tuner/best.h"
#include "tuner/staleness.h"
#include "tuner/trials/libraries.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

using Entry = pb::RecordList::Entry;

bool is_same_config(const Config& wanted, const std::string& config_json) {
  const Config config = config_from_json(config_json);
  return config.entries().size() == wanted.entries().size() && has_knobs(config, wanted);
}

// As records spell it. One of an earlier template or of a library is known only from the list.
std::string spelled_out(const Request& request, const pb::RecordList& list, const std::string& config_json) {
  const Config wanted = config_from_json(config_json);
  std::vector<std::string> known(list.banned().begin(), list.banned().end());
  for (const Entry& entry : list.entries()) known.push_back(entry.record().config());
  for (const std::string& config : known) {
    if (is_same_config(request.templated() != nullptr ? wanted.folded() : wanted, config)) return config;
  }
  if (names_a_library(request, config_json))
    throw NotFoundError("--config: no record has this library's config; `tune records` lists them");
  const ConfigSpace space = request.op->space(architecture_named(list.device().architecture()));
  return to_json(space.config_at(space.locate(wanted)));
}

const Entry& entry_numbered(const pb::RecordList& list, int64_t id) {
  const auto found =
      std::ranges::find(list.entries(), id, [](const Entry& entry) { return entry.record().id(); });
  if (found == list.entries().end())
    throw NotFoundError(concat("this workload has no record ", id, " on ", list.device().model(),
                               "; `tune records` lists them"));
  return *found;
}

bool may_be_pinned(const Entry& entry) {
  return entry.standing() == "served" || entry.standing() == "reserve";
}

int64_t record_to_pin(const pb::RecordList& list, int64_t id, const std::string& config) {
  const Entry* refused = nullptr;
  for (const Entry& entry : list.entries()) {
    if (id != 0 ? entry.record().id() != id : entry.record().config() != config) continue;
    if (may_be_pinned(entry)) return entry.record().id();
    refused = &entry;
  }
  if (refused == nullptr)
    throw NotFoundError(
        "--config: no record has this config, and only a measured kernel can be pinned; `tune records` lists "
        "them");
  throw InputError(concat("record ", refused->record().id(), " cannot be pinned: ",
                          refused->standing() == "banned" ? "it is banned, until `tune unban`"
                          : refused->standing() == "failed"
                              ? "it has failed since"
                              : "it is not what --direct, --deterministic or --provider ask for"));
}

}  // namespace

pb::RecordList list_records(const Services& services, const pb::Query& query) {
  const Request request(with_served_overrides(services, query));
  std::vector<db::TunedTask> tasks;
  services.database.read([&](db::Connection& reader) {
    for (const db::WorkloadKey& key : kindred_keys(request))
      std::ranges::move(db::known_tasks(reader, key), std::back_inserter(tasks));
  });
  std::optional<pb::Device> device = device_meant(services, request, tasks);
  if (!device) device = device_named_by(request);
  if (!device || is_emulated(*device)) throw NotFoundError(explain_miss(services, request));

  pb::RecordList list;
  *list.mutable_device() = *device;
  const auto served = record_on(services, request, *device);
  services.database.read([&](db::Connection& reader) {
    const std::vector<std::string> banned = db::banned_configs(reader, key_of(request), *device);
    list.mutable_banned()->Assign(banned.begin(), banned.end());
    const auto standing_of = [&](int64_t task, const pb::Record& record) {
      if (std::ranges::count(banned, record.config()) > 0) return "banned";
      if (db::has_failed(reader, task, record.template_version(), record.config())) return "failed";
      return will_do(request, record) ? "reserve" : "unsuitable";
    };
    for (const db::TunedTask& task : tasks) {
      if (queue_of(task.device) != queue_of(*device)) continue;
      for (const db::StoredRecord& stored : db::all_records(reader, task.id)) {
        const bool is_served = served && served->id == stored.id;
        Entry& entry = *list.add_entries();
        *entry.mutable_record() = is_served ? served->record : stored.record;
        entry.set_standing(is_served ? "served" : standing_of(task.id, stored.record));
        mark_if_stale(services.tracker.compilers(), *request.op, *entry.mutable_record());
      }
    }
  });
  std::ranges::sort(*list.mutable_entries(), std::greater(),
                    [](const Entry& entry) { return entry.record().id(); });
  return list;
}

void mark_record(const Services& services, const pb::MarkRequest& mark) {
  if (mark.record() != 0 && !mark.config().empty())
    throw InputError("a record's id and --config exclude each other");
  const Request request(with_served_overrides(services, mark.query()));
  const pb::RecordList list = list_records(services, mark.query());
  const std::string config = mark.record() != 0      ? entry_numbered(list, mark.record()).record().config()
                             : mark.config().empty() ? ""
                                                     : spelled_out(request, list, mark.config());
  const db::WorkloadKey key = key_of(request);
  const std::string named = concat(request.workload_flags(), ' ', device_flags(list.device()));
  services.database.write([&](db::Connection& writer) {
    const auto task = [&] { return db::find_or_add_task(writer, key, list.device(), request.op->flops()); };
    if (mark.action() == pb::MarkRequest::PIN && !config.empty()) {
      db::pin(writer, task(), record_to_pin(list, mark.record(), config));
    } else if (mark.action() == pb::MarkRequest::UNPIN && config.empty()) {
      if (!db::unpin(writer, task())) throw NotFoundError("nothing was pinned with " + named);
    } else if (mark.action() == pb::MarkRequest::BAN && !config.empty()) {
      db::ban(writer, key, list.device(), config);
    } else if (mark.action() == pb::MarkRequest::UNBAN) {
      bool lifted = false;
      for (const std::string& banned : list.banned()) {
        if (config.empty() || banned == config)
          lifted = db::unban(writer, key, list.device(), banned) || lifted;
      }
      if (!lifted)
        throw NotFoundError(
            concat(config.empty() ? "nothing is" : config + " is not", " banned for ", named));
    } else {
      throw InputError("a pin or a ban takes a record or a config, and the end of a pin takes neither");
    }
  });
}

}  // namespace tunerd
