#include "tuner/trials/evaluator.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "db/trials.h"
#include "proto/convert.h"
#include "proto/sha256.h"
#include "tuner/trials/kernel_supply.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

// Generous enough for the slowest legal config on a loaded host.
double default_timeout(const Request& request, const pb::Device& device) {
  // Nothing says how much such a kernel computes, and the emulator finds a hang by itself.
  if (request.user_task() != nullptr && is_emulated(device)) return 1800;
  const double slowest_flops = is_emulated(device) ? 2e6 : 5e8;
  return std::ceil(std::max(is_emulated(device) ? 60.0 : 10.0,
                            (request.op->flops() + request.tensor_bytes()) / slowest_flops));
}

// Runners of one device model may differ in their libraries, and in the cores that they may use.
bool is_beyond_this_runner(const pb::Failure& failure, bool has_library, bool has_threads) {
  return failure.kind() == name_of(Status::over_limit) && blames(failure, Blame::task) &&
         ((has_library && failure.stage() == name_of(Stage::load)) ||
          (has_threads && failure.stage() == name_of(Stage::prepare)));
}

}  // namespace

struct Evaluator::Shared : std::enable_shared_from_this<Shared> {
  Shared(const Services& all, Request wanted, pb::Device chosen, double timeout)
      : services(all),
        request(std::move(wanted)),
        device(std::move(chosen)),
        queue(queue_of(device)),
        recipe(concat(workload_flags(request.workload), request.op->fingerprint(), device.architecture())),
        given_timeout(timeout) {
    if (request.user_task() == nullptr) return;
    expect_kernels_allowed(services);
    supply = std::make_shared<KernelSupply>(services, request, device);
  }

  void submit_measurement(Work work) const {
    supply ? supply->submit(owner, std::move(work)) : services.tracker.submit(owner, std::move(work));
  }

  std::string reproducer(const std::string& config, bool ran) const {
    // Without --device, a CUDA target is only compiled, which needs no GPU.
    const std::string target = ran && device.kind() == "cuda"
                                   ? device_flags(device)
                                   : concat("--target ", device.kind(), ':', device.architecture());
    return concat("tune check ", workload_flags(request.workload), ' ', target,
                  given_timeout > 0 ? concat(" --timeout ", given_timeout) : "", " --config ",
                  shell_word(config));
  }

  void explain(pb::Failure& failure, const std::string& config, bool ran) const {
    failure.set_device(device.model());
    failure.set_reproduce(reproducer(config, ran));
    if (request.user_task() != nullptr) quote_source(request.user_task()->kernel(), failure);
  }

  Work measurement(pb::MeasureTask::Mode mode, const std::vector<Kernel>& kernels) const {
    Work work{.queue = queue};
    pb::MeasureTask& task = *work.task.mutable_measure();
    task.set_mode(mode);
    *task.mutable_workload() = request.workload;
    for (const Kernel& kernel : kernels) *task.add_kernels() = *kernel;
    task.set_timeout_seconds(given_timeout > 0 ? given_timeout : default_timeout(request, device));
    task.set_best_ms(best_ms);
    task.set_cache(request.cache);
    const bool has_library =
        std::ranges::any_of(kernels, [](const Kernel& kernel) { return !kernel->provider().empty(); });
    work.ask_another = [has_library, has_threads = request.workload.threads() > 1](const pb::Result& result) {
      return is_beyond_this_runner(result.failure(), has_library, has_threads);
    };
    return work;
  }

  void finish(Evaluation evaluation, pb::Result& result) {
    pb::Trial& trial = evaluation.trial;
    trial.set_worker(result.worker());
    trial.mutable_counters()->swap(*result.mutable_counters());
    if (result.has_failure()) {
      *trial.mutable_failure() = std::move(*result.mutable_failure());
      explain(*trial.mutable_failure(), trial.config(), evaluation.kernel != nullptr);
    } else if (!result.timings().empty()) {
      *trial.mutable_timing() = result.timings(0);
    }
    deliver(std::move(evaluation));
  }

  void deliver(Evaluation evaluation) const {
    evaluation.tag = tag;
    evaluation.trial.set_unchecked(request.is_unchecked());
    finished->put(std::move(evaluation));
  }

  void measure(Evaluation evaluation, Depth depth) {
    *evaluation.trial.mutable_resources() = evaluation.kernel->resources();
    evaluation.trial.set_proved(evaluation.kernel->proved());
    evaluation.trial.set_provider(evaluation.kernel->provider());
    if (depth == Depth::build) return deliver(std::move(evaluation));
    const bool timed = depth == Depth::time && !is_emulated(device);
    Work work = measurement(timed ? pb::MeasureTask::TIME : pb::MeasureTask::COMPARE, {evaluation.kernel});
    work.done = [self = shared_from_this(), evaluation](Reply reply) {
      // Another runner may lack a library.
      if (!reply.result.has_failure() && evaluation.trial.provider().empty())
        self->control = evaluation.kernel;
      if (blames(reply.result.failure(), Blame::config))
        return self->check_device(evaluation, std::move(reply.result));
      self->finish(evaluation, reply.result);
    };
    submit_measurement(std::move(work));
  }

  // A config is blamed for good, so the device must first show that it can still run a sound kernel.
  void check_device(const Evaluation& evaluation, pb::Result failed) {
    const Kernel sound = control;
    if (!sound) return finish(evaluation, failed);
    Work work = measurement(pb::MeasureTask::COMPARE, {sound});
    work.done = [self = shared_from_this(), evaluation, failed](const Reply& reply) mutable {
      if (db::condemns_config(reply.result.failure()) ||
          blames(reply.result.failure(), Blame::infrastructure)) {
        pb::Failure& failure = *failed.mutable_failure();
        failure.set_kind(name_of(Status::infrastructure));
        failure.set_blame(name_of(Blame::infrastructure));
        failure.set_message(concat("the device of ", reply.result.worker(),
                                   " also fails a kernel that has passed before: ", failure.message()));
      }
      self->finish(evaluation, failed);
    };
    submit_measurement(std::move(work));
  }

  void start(const std::string& config, Depth depth) {
    const std::string digest = sha256_of(recipe + config + join(services.tracker.compilers(), ""));
    Evaluation evaluation{.kernel = services.kernels.find(digest)};
    evaluation.trial.set_config(config);
    if (evaluation.kernel) return measure(std::move(evaluation), depth);

    Work work{.queue = build_queue};
    pb::BuildTask& task = *work.task.mutable_build();
    *task.mutable_workload() = request.workload;
    task.set_architecture(device.architecture());
    task.set_config(config);
    work.done = [self = shared_from_this(), trial = evaluation.trial, digest, depth](Reply reply) {
      if (reply.result.has_failure()) return self->finish({trial}, reply.result);
      const auto kernel = std::make_shared<const pb::Artifact>(std::move(*reply.result.mutable_artifact()));
      self->services.kernels.add(digest, kernel);
      self->measure({trial, kernel}, depth);
    };
    services.tracker.submit(owner, std::move(work));
  }

  const Services services;
  const Request request;
  const pb::Device device;
  const std::string queue;
  const std::string recipe;
  const double given_timeout;
  std::shared_ptr<KernelSupply> supply;  // Of a user's kernel.
  Tracker::Id owner = 0;
  std::atomic<double> best_ms = 0;
  std::atomic<Kernel> control;
  size_t tag = 0;
  std::shared_ptr<Mailbox<Evaluation>> finished = std::make_shared<Mailbox<Evaluation>>();
};

size_t most_trials_beside(int64_t threads, int64_t cores) {
  if (threads <= 1 || cores <= 0) return std::numeric_limits<uint32_t>::max();
  return std::max<int64_t>(cores - threads, 0) + 1;
}

Evaluator::Evaluator(const Services& services, const Request& request, const pb::Device& device,
                     double timeout_seconds)
    : shared_(std::make_shared<Shared>(services, request, device, timeout_seconds)),
      group_(std::make_unique<WorkGroup>(services.tracker)) {
  shared_->owner = group_->owner();
}

Evaluator Evaluator::beside(const Request& request, size_t tag) const {
  const auto other =
      std::make_shared<Shared>(shared_->services, request, shared_->device, shared_->given_timeout);
  other->owner = shared_->owner;
  other->tag = tag;
  other->finished = shared_->finished;
  return Evaluator(other);
}

void Evaluator::start(const std::string& config, Depth depth) {
  shared_->start(config, depth);
}

void Evaluator::start(const std::string& config, Kernel kernel, Depth depth) {
  Evaluation evaluation{.kernel = std::move(kernel)};
  evaluation.trial.set_config(config);
  shared_->measure(std::move(evaluation), depth);
}

std::deque<Evaluation> Evaluator::finished() {
  return shared_->finished->take_all(patience_interval);
}

size_t Evaluator::useful_depth(Depth depth) const {
  // Configs that queue for a device were chosen without the results that come in meanwhile, so builders count
  // only up to a point.
  constexpr size_t builds_for_a_device = 128;
  constexpr size_t most_beyond_the_slots = 2048;
  const LeaseTable::Supply devices = shared_->services.tracker.supply(shared_->queue);
  const LeaseTable::Supply builders = shared_->services.tracker.supply(build_queue);
  const size_t whole_pool =
      std::min(devices.leases + std::min(builders.leases, devices.slots * builds_for_a_device),
               devices.slots + builders.slots + most_beyond_the_slots);
  // Twice its part, so that a job with short trials can use its share of the time.
  const size_t part = 2 * whole_pool / std::max<size_t>(devices.owners, 2);
  const int64_t timed_threads = depth == Depth::time ? shared_->request.workload.threads() : 1;
  return std::min(
      std::max(part, 2 * LeaseTable::smallest_window),
      most_trials_beside(timed_threads, shared_->device.cores()) * std::max<size_t>(devices.slots, 1));
}

size_t Evaluator::device_depth() const {
  return shared_->services.tracker.supply(shared_->queue).leases;
}

std::string Evaluator::lack(Depth depth) const {
  const std::string builder = lack_in(shared_->services.tracker, build_queue);
  return builder.empty() && depth != Depth::build ? lack_in(shared_->services.tracker, shared_->queue)
                                                  : builder;
}

void Evaluator::set_control(Kernel kernel) {
  shared_->control = std::move(kernel);
}

void Evaluator::set_best_ms(double best_ms) {
  shared_->best_ms = best_ms;
}

std::vector<Evaluation> Evaluator::build(const std::vector<std::string>& configs, const Patience& patience) {
  for (const std::string& config : configs) start(config, Depth::build);
  std::vector<Evaluation> built;
  while (built.size() < configs.size()) {
    std::ranges::move(finished(), std::back_inserter(built));
    if (built.size() < configs.size()) patience(lack(Depth::build));
  }
  return built;
}

Reply Evaluator::call(Work work, const Patience& patience) const {
  return group_->call(std::move(work), patience,
                      [this](Work ready) { shared_->submit_measurement(std::move(ready)); });
}

Reply Evaluator::race(const std::vector<Kernel>& kernels, const Patience& patience) const {
  return call(shared_->measurement(pb::MeasureTask::RACE, kernels), patience);
}

pb::Failure Evaluator::explained(pb::Failure failure, const std::string& config) const {
  shared_->explain(failure, config, true);
  return failure;
}

Reply Evaluator::execute(const Evaluation& built, bool already_compared, std::vector<Blob> inputs,
                         const std::vector<std::string>& names, const Patience& patience) const {
  Work work = shared_->measurement(pb::MeasureTask::EXECUTE, {built.kernel});
  work.task.mutable_measure()->set_already_compared(already_compared);
  work.inputs = std::move(inputs);
  work.task.mutable_measure()->mutable_replaced_arguments()->Assign(names.begin(), names.end());
  Reply reply = call(std::move(work), patience);
  if (reply.result.has_failure())
    shared_->explain(*reply.result.mutable_failure(), built.trial.config(), true);
  return reply;
}

}  // namespace tunerd
