#include "runner/worker/measurement.h"

#include <algorithm>
#include <cmath>

#include "proto/convert.h"
#include "runner/timing.h"

namespace tunerd {
namespace {

void add_timing(pb::Result& result, const Timing& timing, double numerical_error) {
  pb::Timing* message = result.add_timings();
  message->set_time_ms(timing.milliseconds);
  message->mutable_samples_ms()->Assign(timing.samples.begin(), timing.samples.end());
  message->set_throttled(timing.throttled);
  message->set_numerical_error(numerical_error);
}

}  // namespace

double load_limit(const pb::MeasureTask& task, int64_t elements) {
  constexpr double fewest_elements_a_second = 2e6;
  return task.timeout_seconds() + 10 + std::floor(static_cast<double>(elements) / fewest_elements_a_second);
}

std::optional<DeviceLock> lock_if_timed(const Device& device) {
  if (device.info().kind == "emulated") return std::nullopt;
  return DeviceLock(device.info().identity);
}

pb::Result measure_kernels(const Device& device, const pb::MeasureTask& task, const Announce& announce,
                           const std::function<Contender(const Artifact&)>& load) {
  std::optional<DeviceLock> lock = lock_if_timed(device);
  std::vector<Contender> contenders;
  std::vector<Stopwatch> stopwatches;
  std::vector<double> errors;
  const CacheMode cache = task.cache() == "cold" ? CacheMode::cold : CacheMode::warm;
  // Our GPU kernels rotate through copies instead, and a sample of one call would be mostly its events.
  const bool flushes_for_each_call = device.info().kind == "cpu" || task.workload().has_kernel();
  const CacheMode pace = flushes_for_each_call ? cache : CacheMode::warm;
  for (const pb::Artifact& artifact : task.kernels()) {
    contenders.push_back(load(from_proto(artifact)));
    errors.push_back(contenders.back().compare());
    stopwatches.emplace_back([&, kernel = contenders.back().kernel.get()](int64_t calls) {
      while (true) {
        // The kernel has met the limit once; the slack is for flushing caches and for repeated short calls.
        announce(Stage::measure, task.timeout_seconds() + 5);
        const Sample sample = kernel->time(calls, cache);
        if (!lock || !lock->is_shared()) return sample;
        announce(Stage::prepare, 0);
        lock->acquire();
      }
    });
  }

  pb::Result result;
  for (const auto& [name, count] : contenders.front().kernel->counters())
    (*result.mutable_counters())[name] = count;
  if (task.mode() == pb::MeasureTask::TIME) {
    add_timing(result, time_kernel(stopwatches.front(), task.best_ms(), pace), errors.front());
  } else if (task.mode() == pb::MeasureTask::RACE) {
    const std::vector<Timing> timings = race_kernels(stopwatches, pace);
    // A kernel that is about to be served must still be right after many calls.
    for (size_t i = 0; i < contenders.size(); ++i)
      add_timing(result, timings[i], std::max(errors[i], contenders[i].compare()));
  }
  return result;
}

}  // namespace tunerd
