#include <algorithm>

#include "base/error.h"
#include "db/marks.h"
#include "proto/config_json.h"
#include "schedules/user/elements.h"
#include "tuner/answers/borrowing.h"
#include "tuner/answers/commands.h"
#include "tuner/best.h"
#include "tuner/trials/evaluator.h"
#include "tuner/trials/libraries.h"

namespace tunerd {

std::vector<uintmax_t> input_sizes(const Request& request, const pb::RunRequest::Start& start) {
  std::vector<uintmax_t> sizes;
  if (request.templated() != nullptr) {
    for (const TensorSpec& input : request.templated()->inputs()) sizes.push_back(input.bytes());
    return sizes;
  }
  std::vector<user::Argument> left = request.user_task()->kernel().arguments;
  for (const std::string& name : start.arguments()) {
    const auto argument = std::ranges::find(left, name, &user::Argument::name);
    if (argument == left.end()) throw InputError("--input " + name + ": no such argument, or given twice");
    sizes.push_back(user::bytes_of(*argument));
    left.erase(argument);
  }
  return sizes;
}

RunOutcome run_kernel(const Services& services, const Request& request, const pb::RunRequest::Start& start,
                      std::vector<Blob> inputs, const Patience& patience) {
  const pb::Device device = await_device(services.tracker, request, patience);
  Evaluator evaluator(services, request, device, start.timeout_seconds());
  const auto stored = start.config().empty() ? record_on(services, request, device) : std::nullopt;
  std::vector<std::string> objections;
  const bool may_borrow = !stored && start.config().empty() && start.query().nearest();
  const auto borrowed = may_borrow ? borrow(services, request, patience, objections) : std::nullopt;
  Evaluation built;
  if (borrowed) {
    built.trial.set_config(borrowed->record.config());
    built.kernel = borrowed->kernel;
  } else if (stored) {
    built.trial.set_config(stored->record.config());
    built.kernel = kernel_of(services, *stored);
  } else if (names_a_library(request, start.config())) {
    const Libraries libraries(services, request, device, patience);
    built.trial.set_config(libraries.complete(start.config()));
    built.kernel = libraries.kernel_for(built.trial.config());
  } else {
    const ConfigSpace space = request.op->space(architecture_named(device.architecture()));
    const std::string config = to_json(space.config_at(Request::locate(space, start.config())));
    const std::vector<std::string> banned = services.database.read(
        [&](db::Connection& reader) { return db::banned_configs(reader, key_of(request), device); });
    if (start.config().empty() && std::ranges::count(banned, config) > 0)
      throw NotFoundError(explain_miss(services, request) + "\n  Its default config is banned too.");
    built = evaluator.build({config}, patience).at(0);
  }

  RunOutcome outcome;
  outcome.end.set_kernel(stored                   ? "best"
                         : borrowed               ? "nearest"
                         : start.config().empty() ? "default"
                                                  : "config");
  outcome.end.set_config(built.trial.config());
  outcome.end.set_device(device.model());
  if (!built.kernel) {
    *outcome.end.mutable_failure() = built.trial.failure();
    return outcome;
  }
  // A library may have been replaced since its record was made.
  const bool is_compared = stored && stored->record.provider().empty();
  const Reply reply = evaluator.execute(built, is_compared, std::move(inputs),
                                        {start.arguments().begin(), start.arguments().end()}, patience);
  if (reply.result.has_failure()) {
    *outcome.end.mutable_failure() = reply.result.failure();
  } else {
    outcome.output = reply.outputs.at(0);
  }
  return outcome;
}

}  // namespace tunerd
