#include "tuner/best.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "tuner/staleness.h"

namespace tunerd {
namespace {

constexpr int64_t most_keys_compared = 1000;

bool is_in_space(const Request& request, const pb::Record& record) {
  try {
    Request::locate(request.op->space(architecture_named(record.device().architecture())), record.config());
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool is_laxer(const pb::Workload& made, const pb::Workload& wanted) {
  return (wanted.direct() && !made.direct()) || (wanted.deterministic() && !made.deterministic());
}

// Those whose record will do, the request's own first.
std::vector<db::TunedTask> tuned_tasks(const Services& services, const Request& request) {
  return services.database.read([&](db::Connection& reader) {
    std::vector<db::TunedTask> tasks;
    for (const db::WorkloadKey& key : kindred_keys(request)) {
      for (const db::TunedTask& task : db::tuned_tasks(reader, key, false)) {
        const bool is_in_doubt = is_laxer(key.workload, request.workload);
        const auto served = is_in_doubt ? db::best_record(reader, task.id, true) : std::nullopt;
        if (!is_in_doubt || (served && will_do(request, served->record))) tasks.push_back(task);
      }
    }
    return tasks;
  });
}

std::optional<db::StoredRecord> marked(const Services& services, const Request& request,
                                       std::optional<db::StoredRecord> stored) {
  if (stored) mark_if_stale(services.tracker.compilers(), *request.op, stored->record);
  return stored;
}

std::optional<db::StoredRecord> first_on(const Services& services, const Request& request,
                                         const std::vector<db::TunedTask>& tasks, const pb::Device& device) {
  const auto found = std::ranges::find(tasks, queue_of(device),
                                       [](const db::TunedTask& task) { return queue_of(task.device); });
  if (found == tasks.end()) return std::nullopt;
  return marked(services, request, services.database.read([&](db::Connection& reader) {
    return db::best_record(reader, found->id, found->own_only);
  }));
}

}  // namespace

db::WorkloadKey key_of(const Request& request) {
  db::WorkloadKey key{.pattern_hash = request.op->fingerprint(), .cache = request.cache};
  key.workload.set_task(request.workload.task());
  key.workload.set_shape(request.workload.shape());
  key.workload.set_layout(request.workload.layout());
  key.workload.set_dtype(request.workload.dtype());
  key.workload.set_epilogue(request.workload.epilogue());
  key.workload.set_deterministic(request.workload.deterministic());
  key.workload.set_direct(request.workload.direct());
  key.workload.set_threads(request.workload.threads());
  return key;
}

int template_version_on(const Request& request, const pb::Device& device) {
  return request.op->template_version(device.kind() == "cpu" ? Backend::cpu : Backend::cuda);
}

std::optional<db::StoredRecord> served_record(const Services& services, const Request& request,
                                              int64_t task) {
  return marked(services, request, services.database.read([&](db::Connection& reader) {
    return db::best_record(reader, task, request.own_only);
  }));
}

std::optional<db::StoredRecord> record_on(const Services& services, const Request& request,
                                          const pb::Device& device) {
  return first_on(services, request, tuned_tasks(services, request), device);
}

Kernel kernel_of(const Services& services, const db::StoredRecord& stored) {
  return std::make_shared<const pb::Artifact>(
      services.database.read([&](db::Connection& reader) { return db::load_artifact(reader, stored.id); }));
}

std::vector<db::WorkloadKey> kindred_keys(const Request& request) {
  const pb::Workload& wanted = request.workload;
  std::vector<db::WorkloadKey> keys;
  for (const bool direct : {wanted.direct(), !wanted.direct()}) {
    for (const bool deterministic : {wanted.deterministic(), !wanted.deterministic()}) {
      db::WorkloadKey& key = keys.emplace_back(key_of(request));
      key.workload.set_direct(direct);
      key.workload.set_deterministic(deterministic);
      key.own_only = request.own_only || is_laxer(key.workload, wanted);
    }
  }
  return keys;
}

bool will_do(const Request& request, const pb::Record& record) {
  const bool is_ours = record.provider().empty();
  if (!is_laxer(record.workload(), request.workload)) return is_ours || !request.own_only;
  // Only a library could say whether its config is among those that the flags leave.
  return is_ours && is_in_space(request, record);
}

std::optional<pb::Device> device_meant(const Services& services, const Request& request,
                                       const std::vector<db::TunedTask>& tasks) {
  if (auto device = request.choose(services.tracker.device_models())) return device;
  std::vector<pb::Device> devices;
  for (const db::TunedTask& task : tasks) devices.push_back(task.device);
  return request.choose(devices);
}

std::optional<db::StoredRecord> find_best(const Services& services, const Request& request) {
  if (request.target.kind == "emulated") {
    throw NotFoundError(request.target_flags() + ": emulation yields no time, so it has no records");
  }
  const std::vector<db::TunedTask> tasks = tuned_tasks(services, request);
  const std::optional<pb::Device> device = device_meant(services, request, tasks);
  return device ? first_on(services, request, tasks, *device) : std::nullopt;
}

std::string explain_miss(const Services& services, const Request& request) {
  Request aimed = request;
  if (const auto device = request.choose(services.tracker.device_models())) {
    aimed.target = {device->kind(), device->architecture()};
    aimed.model = device->model();
  }
  db::WorkloadKey key = key_of(request);
  key.own_only = request.own_only;
  const std::string miss = concat("no record for ", request.workload_flags(), ' ', aimed.target_flags());
  return services.database.read([&](db::Connection& reader) {
    for (const db::TunedTask& task : db::known_tasks(reader, key)) {
      if (aimed.choose({task.device}) && !db::all_records(reader, task.id).empty())
        return miss +
               "\n  Those that it has are banned, have failed since, or are a library's; `tune records` "
               "lists them.";
    }
    const auto closest = describe_closest(aimed, db::served_keys_like(reader, key, most_keys_compared));
    return concat(miss, "\n  ", closest.value_or("No " + request.workload.task() + " workload has one."));
  });
}

}  // namespace tunerd
