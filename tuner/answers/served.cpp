#include "tuner/answers/served.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "client/query.h"
#include "db/jobs.h"
#include "db/served.h"
#include "proto/convert.h"
#include "proto/device_name.h"
#include "tuner/best.h"

namespace tunerd {
namespace {

constexpr int most_attempts = 3;

// With its pattern or its source, which only the spec of a job holds. Nothing if it never had a record.
std::optional<pb::Workload> whole_workload(const Services& services, db::WorkloadKey key) {
  if (key.pattern_hash.empty()) return key.workload;
  return services.database.read([&](db::Connection& reader) -> std::optional<pb::Workload> {
    for (const int flags : {0, 1, 2, 3}) {
      key.workload.set_deterministic((flags & 1) != 0);
      key.workload.set_direct((flags & 2) != 0);
      for (const db::TunedTask& task : db::known_tasks(reader, key)) {
        for (const db::StoredRecord& stored : db::all_records(reader, task.id))
          return db::query_of_task(reader, stored.record.job(), task.id).workload();
      }
    }
    return std::nullopt;
  });
}

db::WorkloadKey key_in(const pb::Record& record) {
  return {record.workload(), record.pattern_hash(), record.cache()};
}

pb::Query with_workload(pb::Query query, const pb::Workload& workload, bool deterministic, bool direct) {
  *query.mutable_workload() = workload;
  query.mutable_workload()->set_deterministic(deterministic);
  query.mutable_workload()->set_direct(direct);
  return query;
}

// By their hashes.
std::map<std::string, Request> requests_meant(const Services& services, const pb::FindRequest& wanted) {
  const pb::Query& query = wanted.query();
  const pb::Workload& named = query.workload();
  const std::string cache = cache_named(query.cache());
  std::vector<db::WorkloadKey> keys;
  if (named.task() == user::task_name) {
    for (const pb::Record& key : services.database.read(
             [&](db::Connection& reader) { return db::served_keys(reader, named.task(), named.shape()); })) {
      if (key.cache() == cache && hash_answers(key.pattern_hash(), wanted.pattern_hash()))
        keys.push_back(key_in(key));
    }
  } else {
    keys.push_back({named, wanted.pattern_hash(), cache});
  }
  std::map<std::string, Request> requests;
  for (const db::WorkloadKey& key : keys) {
    if (const auto workload = whole_workload(services, key))
      requests.try_emplace(key.pattern_hash,
                           with_workload(query, *workload, named.deterministic(), named.direct()));
  }
  return requests;
}

bool needs_hash(const pb::Record& key, const pb::Workload& whole) {
  if (!whole.has_pattern()) return false;
  // A user's pattern may happen to be the seeded one.
  try {
    return make_operator(from_proto(key.workload()))->fingerprint() != key.pattern_hash();
  } catch (const InputError&) {
    return true;
  }
}

// Asks as `tune best` would, on each of the keys' devices and with each combination of flags.
std::map<int64_t, pb::ServedReply> entries_of(const Services& services, std::span<const pb::Record> keys) {
  std::map<int64_t, pb::ServedReply> entries;
  const std::optional<pb::Workload> whole = whole_workload(services, key_in(keys.front()));
  if (!whole) return entries;
  const bool is_known_by_hash = needs_hash(keys.front(), *whole);
  std::map<std::string, pb::Device> devices;
  for (const pb::Record& key : keys) devices.emplace(queue_of(key.device()), key.device());

  const auto note = [&](const db::StoredRecord& stored, const Request& request, int flags) {
    pb::ServedReply::Entry& entry = *entries[stored.id].mutable_entry();
    if (!entry.has_record()) {
      *entry.mutable_record() = stored.record;
      *entry.mutable_artifact() = *kernel_of(services, stored);
      entry.set_needs_hash(is_known_by_hash);
    }
    pb::ServedReply::Flags& served_for = *entry.add_served_for();
    served_for.set_deterministic((flags & 1) != 0);
    served_for.set_direct((flags & 2) != 0);
    served_for.set_own_only(request.own_only);
  };
  pb::Query query;
  query.set_cache(keys.front().cache());
  for (const int flags : {0, 1, 2, 3}) {
    Request request(with_workload(query, *whole, (flags & 1) != 0, (flags & 2) != 0));
    for (const auto& device : devices) {
      request.own_only = false;
      std::optional<db::StoredRecord> stored = record_on(services, request, device.second);
      if (!stored) continue;
      note(*stored, request, flags);
      request.own_only = true;
      if (!stored->record.provider().empty()) stored = record_on(services, request, device.second);
      if (stored) note(*stored, request, flags);
    }
  }
  return entries;
}

// A running job may replace a record between the reading of its row and of its kernel.
template <typename Reader>
auto persistently(const Reader& read) {
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const db::Error&) {
      if (attempt == most_attempts) throw;
    }
  }
}

bool share_a_workload(const pb::Record& first, const pb::Record& second) {
  const auto parts = [](const pb::Record& key) {
    const pb::Workload& workload = key.workload();
    return std::tuple(std::tie(workload.task(), workload.shape(), workload.layout(), workload.dtype(),
                               workload.epilogue(), key.pattern_hash(), key.cache()),
                      workload.threads());
  };
  return parts(first) == parts(second);
}

}  // namespace

pb::ShippedKernel find_served(const Services& services, const pb::FindRequest& wanted) {
  const std::map<std::string, Request> requests = requests_meant(services, wanted);
  return persistently([&] {
    std::vector<db::StoredRecord> hits;
    std::vector<Variant> variants;
    for (const auto& [hash, request] : requests) {
      if (const auto stored = find_best(services, request)) {
        hits.push_back(*stored);
        variants.push_back({hash, stored->record.unchecked(), stored->record.job()});
      }
    }
    const pb::Workload& named = wanted.query().workload();
    if (!hits.empty()) {
      const db::StoredRecord& stored = hits[preferred_variant(named.shape(), variants)];
      pb::ShippedKernel found;
      *found.mutable_record() = stored.record;
      if (wanted.with_kernel()) *found.mutable_artifact() = *kernel_of(services, stored);
      return found;
    }
    if (!requests.empty()) throw NotFoundError(explain_miss(services, requests.begin()->second));
    throw NotFoundError(concat("no record for the ", named.task(), ' ', named.shape(),
                               wanted.pattern_hash().empty() ? "" : " with the hash ",
                               wanted.pattern_hash()));
  });
}

void list_served(const Services& services, const pb::Query& narrowing,
                 const std::function<void(const pb::ServedReply&)>& send) {
  const Target target = target_for(narrowing.target(), 1);
  const std::string model(trim(narrowing.device()));
  const auto is_wanted = [&](const pb::Device& device) {
    return choose_device(target, model, {name_of(device)}).has_value();
  };
  for (const pb::Device& device : services.tracker.device_models()) {
    pb::ServedReply reply;
    *reply.mutable_pool_device() = device;
    if (is_wanted(device)) send(reply);
  }
  std::vector<pb::Record> keys =
      services.database.read([](db::Connection& reader) { return db::served_keys(reader); });
  std::erase_if(keys, [&](const pb::Record& key) { return !is_wanted(key.device()); });
  for (auto first = keys.begin(); first != keys.end();) {
    const auto end = std::find_if_not(first, keys.end(),
                                      [&](const pb::Record& key) { return share_a_workload(*first, key); });
    for (const auto& entry : persistently([&] { return entries_of(services, {first, end}); }))
      send(entry.second);
    first = end;
  }
}

}  // namespace tunerd
