#include "tuner/answers/borrowing.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "db/marks.h"
#include "proto/config_json.h"
#include "proto/convert.h"
#include "tuner/best.h"
#include "tuner/jobs/transfer.h"
#include "tuner/trials/evaluator.h"

namespace tunerd {
namespace {

constexpr size_t most_lenders = 64;
constexpr size_t most_builds = 4;
constexpr size_t most_points_looked_at = 4096;
// Beyond this, emulation takes more than some seconds.
constexpr double most_emulated_flops = 3e8;

// In the units of shape_distance(), where twice the size in one dimension is 0.7.
double device_distance(const pb::Device& first, const pb::Device& second) {
  if (first.architecture() == second.architecture()) return first.model() == second.model() ? 0 : 0.5;
  const auto generation = [](const pb::Device& device) {
    const Architecture& architecture = architecture_named(device.architecture());
    return architecture.backend == Backend::cpu ? std::log2(architecture.vector_lanes)
                                                : architecture.cuda.sm / 30.0;
  };
  return 1 + std::abs(generation(first) - generation(second));
}

std::vector<db::TunedTask> similar_tasks(const Services& services, const Request& request) {
  return services.database.read([&](db::Connection& reader) {
    std::vector<db::TunedTask> tasks;
    for (db::WorkloadKey key : kindred_keys(request)) {
      key.own_only = true;
      std::ranges::move(db::tuned_tasks(reader, key, true), std::back_inserter(tasks));
    }
    return tasks;
  });
}

// Those of the device's kind, nearest first.
std::vector<db::TunedTask> lenders_for(const Request& request, const pb::Device& device,
                                       const std::vector<db::TunedTask>& tasks) {
  std::vector<std::pair<double, size_t>> order;
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (tasks[i].device.kind() != device.kind()) continue;
    order.emplace_back(
        shape_distance(tasks[i].shape, request.workload.shape()) + device_distance(tasks[i].device, device),
        i);
  }
  std::ranges::sort(order);
  order.resize(std::min(order.size(), most_lenders));
  std::vector<db::TunedTask> lenders;
  for (const auto& entry : order) lenders.push_back(tasks[entry.second]);
  return lenders;
}

// The acceptable point that is the fewest steps of a knob away.
std::optional<Point> nearest_where(const SearchSpace& space, const Point& start,
                                   const std::function<bool(const Point&)>& is_acceptable) {
  const std::vector<Knob>& knobs = space.knobs(start.algorithm);
  std::set<Point> seen{start};
  for (std::deque<Point> waiting{start}; !waiting.empty(); waiting.pop_front()) {
    if (is_acceptable(waiting.front())) return waiting.front();
    for (size_t knob = 0; knob < knobs.size() && seen.size() < most_points_looked_at; ++knob) {
      const size_t choice = waiting.front().choices[knob];
      for (const size_t neighbour : {choice - 1, choice + 1}) {
        Point next = waiting.front();
        next.choices[knob] = neighbour;
        if (neighbour < knobs[knob].values.size() && seen.insert(next).second) waiting.push_back(next);
      }
    }
  }
  return std::nullopt;
}

class Borrower {
 public:
  Borrower(const Services& services, const Request& request, const pb::Device& device)
      : services_(services),
        request_(request),
        device_(device),
        architecture_(architecture_named(device.architecture())),
        configs_(request.op->space(architecture_)) {}

  // The lender's config, or the nearest one that is legal here and not ruled out.
  std::optional<std::string> adapt(const pb::Record& lender) const {
    const TemplateSpace space(configs_, architecture_, request_.op->flops());
    const std::optional<Point> carried = carried_point(lender.config(), configs_, space);
    if (!carried) return std::nullopt;
    const auto point = nearest_where(space, *carried, [&](const Point& near) {
      return space.legal(near) && !is_ruled_out(to_json(configs_.config_at(near)));
    });
    return point ? std::optional(to_json(configs_.config_at(*point))) : std::nullopt;
  }

  // Nothing, and an objection, unless it is known to be right.
  std::optional<Borrowed> check(const std::string& config, const Patience& patience,
                                std::vector<std::string>& objections) const {
    const std::optional<pb::Device> referee = runner_to_compare_on();
    const auto depth = referee ? Evaluator::Depth::compare : Evaluator::Depth::build;
    Evaluator evaluator(services_, request_, referee.value_or(device_), 0);
    evaluator.start(config, depth);
    std::deque<Evaluation> finished;
    while ((finished = evaluator.finished()).empty()) patience(evaluator.lack(depth));
    const pb::Trial& trial = finished.front().trial;
    const Kernel& kernel = finished.front().kernel;
    if (trial.has_failure() && !blames(trial.failure(), Blame::config))
      throw std::runtime_error("cannot check a borrowed config: " + trial.failure().message());
    if (trial.has_failure() || !(referee || kernel->proved())) {
      objections.push_back(concat(config, ": ",
                                  trial.has_failure()
                                      ? trial.failure().message()
                                      : "the verifier cannot decide it, and no runner can compare it"));
      return std::nullopt;
    }
    pb::Record record = record_of(config, *kernel);
    record.set_checked(!referee ? "verified" : is_emulated(*referee) ? "emulated" : "compared");
    return Borrowed{record, kernel};
  }

 private:
  bool is_ruled_out(const std::string& config) const {
    return services_.database.read([&](db::Connection& reader) {
      if (std::ranges::count(db::banned_configs(reader, key_of(request_), device_), config) > 0) return true;
      for (const db::WorkloadKey& key : kindred_keys(request_)) {
        for (const db::TunedTask& task : db::known_tasks(reader, key)) {
          if (task.device.architecture() == device_.architecture() &&
              db::has_failed(reader, task.id, template_version_on(request_, device_), config))
            return true;
        }
      }
      return false;
    });
  }

  // The device itself, or else an emulator of its architecture.
  std::optional<pb::Device> runner_to_compare_on() const {
    std::optional<pb::Device> emulator;
    for (const pb::Device& runner : services_.tracker.device_models()) {
      if (queue_of(runner) == queue_of(device_)) {
        request_.check_fits(runner);
        return runner;
      }
      if (is_emulated(runner) && runner.architecture() == device_.architecture() &&
          request_.op->flops() + request_.tensor_bytes() <= most_emulated_flops)
        emulator = runner;
    }
    return emulator;
  }

  pb::Record record_of(const std::string& config, const pb::Artifact& kernel) const {
    const db::WorkloadKey key = key_of(request_);
    pb::Record record;
    *record.mutable_workload() = key.workload;
    record.set_pattern_hash(key.pattern_hash);
    record.set_cache(key.cache);
    record.mutable_device()->set_kind(device_.kind());
    record.mutable_device()->set_architecture(device_.architecture());
    record.mutable_device()->set_model(device_.model());
    record.set_config(config);
    record.mutable_timing()->set_numerical_error(-1);
    record.set_proved(kernel.proved());
    record.set_nearest(true);
    record.set_template_version(template_version_on(request_, device_));
    record.set_compiler(kernel.compiler());
    return record;
  }

  const Services& services_;
  const Request& request_;
  const pb::Device device_;
  const Architecture& architecture_;
  const ConfigSpace configs_;
};

}  // namespace

std::optional<Borrowed> borrow(const Services& services, const Request& request, const Patience& patience,
                               std::vector<std::string>& objections) {
  const std::vector<db::TunedTask> tasks = similar_tasks(services, request);
  std::optional<pb::Device> device = device_meant(services, request, tasks);
  if (!device) device = device_named_by(request);
  if (!device) return std::nullopt;

  const Borrower borrower(services, request, *device);
  std::set<std::string> tried;
  for (const db::TunedTask& task : lenders_for(request, *device, tasks)) {
    const auto lender = services.database.read(
        [&](db::Connection& reader) { return db::best_record(reader, task.id, true); });
    const auto config = lender ? borrower.adapt(lender->record) : std::nullopt;
    if (!config || !tried.insert(*config).second) continue;
    if (std::optional<Borrowed> borrowed = borrower.check(*config, patience, objections)) {
      borrowed->record.set_borrowed_from(record_flags(lender->record));
      return borrowed;
    }
    if (tried.size() == most_builds) break;
  }
  return std::nullopt;
}

}  // namespace tunerd
