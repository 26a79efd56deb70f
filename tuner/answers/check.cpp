#include <map>

#include "base/error.h"
#include "base/text.h"
#include "proto/config_json.h"
#include "tuner/answers/commands.h"
#include "tuner/search/search.h"
#include "tuner/trials/evaluator.h"
#include "tuner/trials/libraries.h"
#include "tuner/trials/library_trials.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {

void check_configs(const Services& services, const pb::CheckRequest& check, const Patience& patience,
                   const std::function<void(const pb::Trial&)>& report,
                   const std::function<void(const std::string&)>& tell) {
  const Request request(with_last_reference(services, check.query()));
  if (check.sample() < 0) throw InputError("--sample: expected a whole number from 1");
  if (check.sample() > 0 && !check.config().empty())
    throw InputError("--sample and --config exclude each other");
  const auto depth =
      request.names_only_an_architecture() ? Evaluator::Depth::build : Evaluator::Depth::compare;
  pb::Device device;
  if (depth == Evaluator::Depth::build) {
    device.set_kind(request.target.kind);
    device.set_architecture(request.target.architecture);
    device.set_model(request.target.architecture);
  } else {
    device = await_device(services.tracker, request, patience);
  }

  if (request.user_task() != nullptr && check.config().empty())
    tell(census_report(*request.user_task(), architecture_named(device.architecture())));
  const ConfigSpace space = request.op->space(architecture_named(device.architecture()));
  const TemplateSpace configs(space, architecture_named(device.architecture()), request.op->flops());
  const auto search = make_search("random", configs, check.seed());
  const bool of_library = names_a_library(request, check.config());
  const Libraries libraries =
      of_library || check.sample() > 1
          ? Libraries(services, request, device, patience, depth != Evaluator::Depth::build)
          : Libraries();
  for (const pb::Library& library : libraries.all()) {
    if (!of_library && !library.refusal().empty())
      tell(concat(library.provider(), " refuses, ", library.refusal()));
  }
  LibraryTrials library_trials(libraries.all());
  const auto draw = [&](int64_t drawn) -> std::optional<std::string> {
    if (of_library) return libraries.complete(check.config());
    if (check.sample() == 0) return to_json(space.config_at(Request::locate(space, check.config())));
    if (auto due = library_trials.next(drawn)) return due;
    const std::optional<Point> point = search->ask();
    return point ? to_json(space.config_at(*point)) : library_trials.next(drawn, true);
  };

  Evaluator evaluator(services, request, device, check.timeout_seconds());
  int64_t wanted = std::max<int64_t>(check.sample(), 1);
  int64_t started = 0;
  int64_t reported = 0;
  std::map<std::string, int64_t> index_of;
  std::map<int64_t, pb::Trial> early;
  while (reported < wanted) {
    while (started < wanted && index_of.size() < evaluator.useful_depth(depth)) {
      const std::optional<std::string> config = draw(started);
      if (!config) {
        wanted = started;
        break;
      }
      index_of[*config] = ++started;
      const Kernel kernel = libraries.kernel_for(*config);
      kernel ? evaluator.start(*config, kernel, depth) : evaluator.start(*config, depth);
    }
    for (Evaluation& evaluation : evaluator.finished()) {
      evaluation.trial.set_index(index_of.extract(evaluation.trial.config()).mapped());
      early[evaluation.trial.index()] = evaluation.trial;
    }
    while (early.contains(reported + 1)) report(early.extract(++reported).mapped());
    patience(evaluator.lack(depth));
  }
}

}  // namespace tunerd
