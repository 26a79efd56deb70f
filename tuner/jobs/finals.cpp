#include "tuner/jobs/finals.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "program/log.h"
#include "proto/config_json.h"
#include "proto/convert.h"
#include "tuner/best.h"
#include "tuner/trials/evaluator.h"

namespace tunerd {
namespace {

constexpr size_t heat_size = 8;
constexpr size_t most_heats = 6;
constexpr int64_t places_for_a_library = 2;
// The runners-up can be pinned, and stand in for a winner that is banned.
constexpr int64_t own_records_kept = 3;
// A finalist that loses this much more of its trial's time than the default does had a lucky trial.
constexpr double lucky = 1.3;

struct Finalist {
  std::string config;
  int template_version = 0;
  Kernel kernel;
  std::optional<pb::Timing> timing;
};

std::optional<Finalist> incumbent(const Services& services, const Tuning& tuning) {
  const auto stored = services.database.read(
      [&](db::Connection& reader) { return db::provider_record(reader, tuning.series.task, ""); });
  if (!stored) return std::nullopt;
  try {
    return Finalist{stored->record.config(), stored->record.template_version(), kernel_of(services, *stored)};
  } catch (const db::Error& error) {
    log::warning("leaving the served record out of the finals", {{"reason", error.what()}});
    return std::nullopt;
  }
}

class Finals {
 public:
  Finals(const Services& services, const Tuning& tuning, const Patience& patience)
      : services_(services),
        tuning_(tuning),
        patience_(patience),
        evaluator_(services, tuning.request, tuning.device, tuning.timeout_seconds),
        default_config_(to_json(tuning.space.config_at(tuning.space.default_point()))) {}

  void hold() {
    const std::vector<std::string> fastest = services_.database.read([&](db::Connection& reader) {
      return db::fastest_configs(reader, tuning_.series, heat_size * most_heats);
    });
    if (const auto served = incumbent(services_, tuning_); served && !tuning_.refresh) {
      finalists_.push_back(*served);
    } else if (served && trial_time(served->config)) {
      enter({served->config});
    }
    if (trial_time(default_config_)) enter({default_config_});
    for (const pb::Library& library : tuning_.libraries.all()) enter_library(library.provider());
    // Where luck has filled a heat, the truly fastest are further down the list.
    std::span<const std::string> waiting = fastest;
    while (true) {
      const auto heat = waiting.first(std::min(heat_size, waiting.size()));
      waiting = waiting.subspan(heat.size());
      enter({heat.begin(), heat.end()});
      if (finalists_.empty() && waiting.empty() && !last_failure_) return;
      run_heat();
      if (waiting.empty() || 2 * count_upheld(heat) >= heat_size) break;
      keep_leaders_and_default();
    }
    store_winners();
  }

 private:
  std::optional<double> trial_time(const std::string& config) const {
    return services_.database.read(
        [&](db::Connection& reader) { return db::eligible_time(reader, tuning_.series, config); });
  }

  const Finalist* find(const std::string& config) const {
    const auto found = std::ranges::find_if(finalists_, [&](const Finalist& finalist) {
      return finalist.config == config && finalist.template_version == tuning_.series.template_version;
    });
    return found == finalists_.end() ? nullptr : &*found;
  }

  void enter(std::vector<std::string> configs) {
    std::erase_if(configs, [&](const std::string& config) { return find(config) != nullptr; });
    for (const Evaluation& built : evaluator_.build(configs, patience_)) {
      if (built.kernel) {
        finalists_.push_back({built.trial.config(), tuning_.series.template_version, built.kernel});
      } else {
        last_failure_ = built.trial.failure();
      }
    }
  }

  // Its kernels are made afresh, so that the record names the version that was timed.
  void enter_library(const std::string& provider) {
    const std::vector<std::string> configs = services_.database.read([&](db::Connection& reader) {
      std::vector<std::string> all =
          db::fastest_configs(reader, tuning_.series, heat_size * most_heats, provider);
      if (const auto served = db::provider_record(reader, tuning_.series.task, provider);
          served && served->record.confirmed())
        all.insert(all.begin() + std::min<ptrdiff_t>(1, std::ssize(all)), served->record.config());
      return all;
    });
    int64_t places = places_for_a_library;
    for (const std::string& config : configs) {
      const Kernel kernel =
          places > 0 && find(config) == nullptr ? tuning_.libraries.kernel_for(config) : nullptr;
      if (!kernel) continue;
      finalists_.push_back({config, tuning_.series.template_version, kernel});
      --places;
    }
  }

  // Leaves those that have a time, fastest first.
  void run_heat() {
    const bool fit_together = tuning_.device.memory_bytes() == 0 ||
                              tuning_.request.tensor_bytes() * static_cast<double>(finalists_.size()) * 4 <
                                  static_cast<double>(tuning_.device.memory_bytes());
    // A failed race does not say whose fault it was.
    if (!finalists_.empty() && (!fit_together || race(finalists_).has_failure())) {
      std::vector<std::pair<Finalist, pb::Failure>> failed;
      std::erase_if(finalists_, [&](Finalist& finalist) {
        const pb::Result result = race({&finalist, 1});
        if (result.has_failure()) failed.emplace_back(finalist, result.failure());
        return result.has_failure();
      });
      // All of them have passed before. Unless one still does afterwards, the device is the likelier culprit.
      const bool device_works =
          !failed.empty() && !finalists_.empty() && !race({&finalists_.front(), 1}).has_failure();
      for (const auto& [finalist, failure] : failed) drop(finalist, failure, device_works);
      if (fit_together && !failed.empty() && finalists_.size() > 1) race(finalists_);
    }
    std::ranges::stable_sort(finalists_, {},
                             [](const Finalist& finalist) { return finalist.timing->time_ms(); });
  }

  // Its time now over that of its trial.
  std::optional<double> slowdown(const std::string& config) const {
    const Finalist* finalist = find(config);
    const std::optional<double> before = trial_time(config);
    return finalist != nullptr && before ? std::optional(finalist->timing->time_ms() / *before)
                                         : std::nullopt;
  }

  size_t count_upheld(std::span<const std::string> heat) const {
    // The default was not picked for its luck, so it shows how the device has drifted.
    const double limit = lucky * std::max(slowdown(default_config_).value_or(1), 1.0);
    return std::ranges::count_if(
        heat, [&](const std::string& config) { return slowdown(config).value_or(limit) < limit; });
  }

  void keep_leaders_and_default() {
    std::set<std::string> providers;
    std::erase_if(finalists_, [&](const Finalist& finalist) {
      return !providers.insert(finalist.kernel->provider()).second && finalist.config != default_config_;
    });
  }

  pb::Result race(std::span<Finalist> racers) {
    std::vector<Kernel> kernels;
    for (const Finalist& racer : racers) kernels.push_back(racer.kernel);
    pb::Result result = evaluator_.race(kernels, patience_).result;
    for (size_t i = 0; i < racers.size() && !result.has_failure(); ++i)
      racers[i].timing = result.timings(static_cast<int>(i));
    return result;
  }

  void drop(const Finalist& finalist, const pb::Failure& failure, bool device_works) {
    log::warning("a finalist failed",
                 {{"job", tuning_.job}, {"config", finalist.config}, {"reason", failure.message()}});
    last_failure_ = evaluator_.explained(failure, finalist.config);
    if (!db::condemns_config(failure)) return;
    services_.database.write([&](db::Connection& writer) {
      if (device_works)
        return db::disqualify(writer, {tuning_.series.task, finalist.template_version}, finalist.config,
                              failure);
      db::withdraw_unconfirmed(writer, tuning_.series.task, finalist.config);
    });
  }

  void store_winners() {
    if (finalists_.empty()) throw FinalsFailed(last_failure_.value_or(pb::Failure()));
    const auto plain = std::ranges::find(finalists_, default_config_, &Finalist::config);
    const pb::Timing of_default = plain != finalists_.end() ? *plain->timing : pb::Timing();
    services_.database.write([&](db::Connection& writer) {
      if (!tuning_.request.own_only) db::retire_library_records(writer, tuning_.series.task);
      std::map<std::string, int64_t> places;
      std::erase_if(finalists_, [&](const Finalist& finalist) {
        const std::string& provider = finalist.kernel->provider();
        return ++places[provider] > (provider.empty() ? own_records_kept : 1);
      });
      // Slowest first, since the newest record is the one that is served.
      for (const Finalist& finalist : std::views::reverse(finalists_)) {
        pb::Record record = tuning_.record_of(finalist.config, *finalist.timing);
        record.set_template_version(finalist.template_version);
        record.set_confirmed(true);
        db::add_record(writer, tuning_.series.task, record, *finalist.kernel, of_default);
      }
    });
  }

  const Services& services_;
  const Tuning& tuning_;
  const Patience& patience_;
  Evaluator evaluator_;
  std::string default_config_;
  std::vector<Finalist> finalists_;
  std::optional<pb::Failure> last_failure_;
};

}  // namespace

void hold_finals(const Services& services, const Tuning& tuning, const Patience& patience) {
  Finals(services, tuning, patience).hold();
}

}  // namespace tunerd
