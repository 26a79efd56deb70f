#include "tuner/best.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "proto/convert.h"

namespace tunerd {
namespace {

bool is_in_space(const Request& request, const pb::Record& record) {
  try {
    Request::locate(request.op->space(architecture_named(record.device().architecture())), record.config());
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// After those of the request's own key come those that differ only in --deterministic or --direct, where they
// will do: a record that was made without a flag must be among the configs that the flag leaves.
std::vector<db::TunedTask> tuned_tasks(const Services& services, const Request& request, bool any_shape) {
  const pb::Workload& wanted = request.workload;
  db::WorkloadKey key = key_of(request);
  return services.database.read([&](db::Connection& reader) {
    std::vector<db::TunedTask> tasks;
    for (const bool direct : {wanted.direct(), !wanted.direct()}) {
      for (const bool deterministic : {wanted.deterministic(), !wanted.deterministic()}) {
        key.workload.set_direct(direct);
        key.workload.set_deterministic(deterministic);
        const bool is_laxer = (wanted.direct() && !direct) || (wanted.deterministic() && !deterministic);
        // Only the library could say whether its config would do.
        key.own_only = request.own_only || is_laxer;
        for (const db::TunedTask& task : db::tuned_tasks(reader, key, any_shape)) {
          const auto served = is_laxer ? db::best_record(reader, task.id, true) : std::nullopt;
          if (!is_laxer || (served && is_in_space(request, served->record))) tasks.push_back(task);
        }
      }
    }
    return tasks;
  });
}

std::vector<pb::Device> devices_of(const std::vector<db::TunedTask>& tasks) {
  std::vector<pb::Device> devices;
  for (const db::TunedTask& task : tasks) devices.push_back(task.device);
  return devices;
}

std::optional<db::StoredRecord> marked(const Request& request, std::optional<db::StoredRecord> stored) {
  if (stored && stored->record.provider().empty())
    stored->record.set_stale(stored->record.template_version() !=
                             template_version_on(request, stored->record.device()));
  return stored;
}

std::optional<db::StoredRecord> closest(const Services& services, const Request& request,
                                        std::vector<db::TunedTask> tasks, const pb::Device& device) {
  std::erase_if(tasks, [&](const db::TunedTask& task) { return queue_of(task.device) != queue_of(device); });
  const auto found = std::ranges::min_element(tasks, {}, [&](const db::TunedTask& task) {
    return shape_distance(task.shape, request.workload.shape());
  });
  if (found == tasks.end()) return std::nullopt;
  return marked(request, services.database.read([&](db::Connection& reader) {
    return db::best_record(reader, found->id, found->own_only);
  }));
}

std::map<std::string, double> log_sizes(const std::string& shape) {
  std::map<std::string, double> sizes;
  for (const std::string& entry : split(shape, ",")) {
    const std::vector<std::string> parts = split(entry, "=x");
    for (size_t i = 1; i < parts.size(); ++i) {
      sizes[parts[0]] +=
          std::log(parse_real(parts[i]).value_or(0) + 0.01) / static_cast<double>(parts.size() - 1);
    }
  }
  return sizes;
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
  return marked(request, services.database.read([&](db::Connection& reader) {
    return db::best_record(reader, task, request.own_only);
  }));
}

std::optional<db::StoredRecord> record_on(const Services& services, const Request& request,
                                          const pb::Device& device) {
  return closest(services, request, tuned_tasks(services, request, false), device);
}

Kernel kernel_of(const Services& services, const db::StoredRecord& stored) {
  return std::make_shared<const pb::Artifact>(
      services.database.read([&](db::Connection& reader) { return db::load_artifact(reader, stored.id); }));
}

db::StoredRecord find_best(const Services& services, const Request& request, bool nearest) {
  if (request.target.kind == "emulated") {
    throw NotFoundError(request.target_flags() + ": emulation yields no time, so it has no records");
  }
  const std::vector<db::TunedTask> exact = tuned_tasks(services, request, false);
  std::optional<pb::Device> device = request.choose(services.tracker.device_models());
  if (!device) device = request.choose(devices_of(exact));
  if (const auto stored = device ? closest(services, request, exact, *device) : std::nullopt) return *stored;
  if (nearest) {
    const std::vector<db::TunedTask> similar = tuned_tasks(services, request, true);
    if (!device) device = request.choose(devices_of(similar));
    if (auto stored = device ? closest(services, request, similar, *device) : std::nullopt) {
      stored->record.set_nearest(true);
      return *stored;
    }
  }
  std::string message = concat("no record for ", request.workload_flags(), ' ',
                               device ? device_flags(*device) : request.target_flags());
  for (const db::TunedTask& task : exact) message += "\nThere is one for " + device_flags(task.device);
  throw NotFoundError(message);
}

double shape_distance(const std::string& first, const std::string& second) {
  std::map<std::string, double> differences = log_sizes(first);
  for (const auto& [key, size] : log_sizes(second)) differences[key] -= size;
  double distance = 0;
  for (const auto& entry : differences) distance += std::abs(entry.second);
  return distance;
}

}  // namespace tunerd
