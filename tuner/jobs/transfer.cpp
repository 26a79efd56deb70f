#include "tuner/jobs/transfer.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "db/history.h"
#include "db/imported_results.h"
#include "db/jobs.h"
#include "program/log.h"
#include "proto/config_json.h"
#include "tuner/best.h"
#include "tuner/search/merit.h"

namespace tunerd {
namespace {

constexpr size_t most_tasks_read = 16;
constexpr int64_t most_trials_read = 2000;
constexpr size_t fewest_trials = 4;
constexpr size_t tasks_for_knobs = 3;
constexpr size_t trials_for_knobs = 256;
constexpr size_t tasks_for_programs = 4;
constexpr size_t trials_for_programs = 96;

// In the units of shape_distance(), where twice the size in one dimension is 0.7.
constexpr double other_source = 0.5;
constexpr double other_device = 1;
constexpr double other_cache_mode = 1.5;
constexpr double other_layout_type_or_threads = 2;
constexpr double farthest_alike = 14;
constexpr double other_operator = 100;
// Tasks that are this much farther than the nearest would only blur it.
constexpr double reach = 3;

bool is_same_model(const pb::Device& first, const pb::Device& second) {
  return first.model() == second.model() && first.architecture() == second.architecture();
}

double distance(const db::OtherTask& other, const Tuning& tuning, const std::string& fingerprint) {
  const pb::Workload& own = tuning.request.workload;
  if (other.task != own.task()) return other_operator;
  const bool is_users = tuning.request.user_task() != nullptr;
  if (is_users && other.shape != own.shape()) return other_operator;
  return (!is_users                           ? shape_distance(other.shape, own.shape())
          : other.pattern_hash == fingerprint ? 0
                                              : other_source) +
         (is_same_model(other.device, tuning.device) ? 0 : other_device) +
         (other.cache == tuning.request.cache ? 0 : other_cache_mode) +
         other_layout_type_or_threads * ((other.layout != own.layout()) + (other.dtype != own.dtype()) +
                                         (other.threads != std::max<int64_t>(own.threads(), 1)));
}

// Without the configs of algorithms that the space lacks.
std::vector<Observation> carried_over(const std::vector<db::PastTrial>& trials, const ConfigSpace& configs,
                                      const SearchSpace& space) {
  std::vector<Observation> observations;
  for (const db::PastTrial& trial : trials) {
    if (trial.time_ms == 0 && !trial.config_failed) continue;
    if (const auto point = carried_point(trial.config, configs, space))
      observations.push_back({*point, trial.config_failed ? std::nullopt : std::optional(trial.time_ms)});
  }
  return observations;
}

std::vector<Observation> thinned(const std::vector<Observation>& all, size_t most) {
  std::vector<Observation> kept;
  for (const size_t i : telling_sample(merits_of(all), most)) kept.push_back(all[i]);
  return kept;
}

void add_programs(const db::TaskHistory& past, const Request& request, const pb::Device& device,
                  std::vector<MeasuredProgram>& programs) {
  const Architecture& architecture = architecture_named(device.architecture());
  const ConfigSpace configs = request.op->space(architecture);
  const TemplateSpace space(configs, architecture, request.op->flops());
  const std::vector<Observation> kept =
      thinned(carried_over(past.trials, configs, space), trials_for_programs);
  const std::vector<float> merits = merits_of(kept);
  for (size_t i = 0; i < kept.size(); ++i) {
    if (space.legal(kept[i].point)) programs.push_back({space.program_features(kept[i].point), merits[i]});
  }
}

class Gatherer {
 public:
  Gatherer(db::Database& database, const Tuning& tuning, const SearchSpace& space)
      : database_(database), tuning_(tuning), space_(space) {}

  // Tasks must come nearest first. Returns false if it had no use for this one, and so did not read it.
  bool consider(const db::OtherTask& task, double how_far) {
    std::vector<std::vector<Observation>>& tasks = result.history.tasks;
    const bool for_knobs = tasks.size() < tasks_for_knobs && how_far <= farthest_;
    const bool has_programs =
        space_.has_programs() && task.task != user::task_name && is_same_model(task.device, tuning_.device);
    if (!for_knobs && !(has_programs && program_tasks_ < tasks_for_programs)) return false;

    const db::TaskHistory past = database_.read(
        [&](db::Connection& reader) { return db::history_of(reader, task.id, most_trials_read); });
    if (past.trials.size() < fewest_trials) return true;
    const Request request(
        database_.read([&](db::Connection& reader) { return db::query_of_task(reader, past.job, task.id); }));
    bool used = false;
    if (for_knobs) {
      const std::vector<Observation> trials = carried_over(past.trials, tuning_.space, space_);
      if (trials.size() >= fewest_trials) {
        tasks.push_back(thinned(trials, trials_for_knobs));
        farthest_ = std::min(farthest_, how_far + reach);
        used = true;
      }
    }
    // Under another version, a config meant another program.
    if (has_programs && program_tasks_ < tasks_for_programs &&
        past.template_version == template_version_on(request, task.device)) {
      add_programs(past, request, task.device, result.history.programs);
      ++program_tasks_;
      used = true;
    }
    if (used) result.sources.push_back(concat(request.workload_flags(), ' ', device_flags(task.device)));
    return true;
  }

  // Other tuners' results for a user's kernel fill the places that our own trials have left.
  void consider_imported(const user::Kernel& kernel) {
    std::vector<std::string> knobs;
    for (const user::Parameter& parameter : kernel.parameters) knobs.push_back(parameter.name);
    // Those of this device come first.
    std::map<std::pair<bool, std::string>, std::vector<db::PastTrial>> sources;
    for (const db::ImportedResult& imported : database_.read(
             [&](db::Connection& reader) { return db::imported_results(reader, kernel.name, knobs); })) {
      sources[{imported.device != tuning_.device.model(), imported.source}].push_back(
          {imported.config, imported.time_ms, imported.time_ms == 0});
    }
    for (const auto& [source, past] : sources) {
      if (result.history.tasks.size() >= tasks_for_knobs) return;
      const std::vector<Observation> trials = carried_over(past, tuning_.space, space_);
      if (std::ranges::none_of(trials, [](const Observation& trial) { return trial.time_ms.has_value(); }))
        continue;
      result.history.tasks.push_back(thinned(trials, trials_for_knobs));
      result.sources.push_back(source.second);
    }
  }

  Transfer result;

 private:
  db::Database& database_;
  const Tuning& tuning_;
  const SearchSpace& space_;
  double farthest_ = farthest_alike;
  size_t program_tasks_ = 0;
};

}  // namespace

std::optional<Point> carried_point(const std::string& config_json, const ConfigSpace& configs,
                                   const SearchSpace& space) {
  const Config config = config_from_json(config_json);
  if (configs.algorithms().front().name.empty()) return nearest_point(space, 0, config);
  const KnobValue* name = config.find("algorithm");
  if (name == nullptr) return std::nullopt;
  const auto found = std::ranges::find(configs.algorithms(), to_string(*name), &Algorithm::name);
  if (found == configs.algorithms().end()) return std::nullopt;
  return nearest_point(space, found - configs.algorithms().begin(), config);
}

Transfer transfer_to(db::Database& database, const Tuning& tuning, const SearchSpace& space) {
  const std::vector<db::OtherTask> tasks =
      database.read([&](db::Connection& reader) { return db::related_tasks(reader, tuning.series.task); });
  std::vector<std::pair<double, size_t>> order;
  const std::string fingerprint = tuning.request.op->fingerprint();
  for (const db::OtherTask& task : tasks)
    order.emplace_back(distance(task, tuning, fingerprint), order.size());
  std::ranges::sort(order);

  Gatherer gatherer(database, tuning, space);
  size_t read = 0;
  for (auto next = order.begin(); next != order.end() && read < most_tasks_read; ++next) {
    try {
      read += gatherer.consider(tasks[next->second], next->first) ? 1 : 0;
    } catch (const std::exception& error) {
      ++read;
      log::warning("cannot learn from a task", {{"task", tasks[next->second].id}, {"reason", error.what()}});
    }
  }
  try {
    if (const user::Task* task = tuning.request.user_task()) gatherer.consider_imported(task->kernel());
  } catch (const InputError& error) {
    log::warning("cannot learn from imported results", {{"reason", error.what()}});
  }
  return std::move(gatherer.result);
}

}  // namespace tunerd
