#include "tuner/trials/libraries.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "proto/config_json.h"
#include "proto/convert.h"
#include "providers/catalogue.h"
#include "providers/problem.h"
#include "schedules/config_match.h"
#include "tuner/trials/work_group.h"

namespace tunerd {
namespace {

std::vector<pb::Library> all_refusing(const Request& request, const pb::Device& device,
                                      const std::string& reason) {
  std::vector<pb::Library> libraries;
  const Backend backend = architecture_named(device.architecture()).backend;
  for (const Provider& provider : providers_for(request.workload.task(), backend)) {
    libraries.emplace_back().set_provider(provider.name);
    libraries.back().set_refusal(reason);
  }
  return libraries;
}

// Gathers the answers of a few runners, for as long as a library is missing from all that were asked.
class Survey {
 public:
  bool operator()(pb::Result& result) {
    for (const pb::Library& heard : result.libraries()) {
      const auto known = std::ranges::find(known_, heard.provider(), &pb::Library::provider);
      if (known == known_.end()) {
        known_.push_back(heard);
      } else if (is_missing(*known) && !is_missing(heard)) {
        *known = heard;
      }
    }
    if (known_.empty()) return false;
    result.clear_failure();
    result.mutable_libraries()->Assign(known_.begin(), known_.end());
    return ++runners_ < most_runners && std::ranges::any_of(known_, is_missing);
  }

 private:
  // A pool may have hundreds, none of which has the library.
  static constexpr int most_runners = 4;

  static bool is_missing(const pb::Library& library) {
    return library.refusal().starts_with("not installed: ") || library.refusal().starts_with("version: ");
  }

  std::vector<pb::Library> known_;
  int runners_ = 0;
};

std::vector<pb::Library> survey(const Services& services, const Request& request, const pb::Device& device,
                                const Patience& patience) {
  Work work{.queue = queue_of(device), .ask_another = Survey()};
  work.task.mutable_measure()->set_mode(pb::MeasureTask::SURVEY);
  *work.task.mutable_measure()->mutable_workload() = request.workload;
  const pb::Result result = WorkGroup(services.tracker).call(std::move(work), patience).result;
  if (result.has_failure())
    return all_refusing(request, device,
                        "the runner failed while it asked them: " + result.failure().message());
  return {result.libraries().begin(), result.libraries().end()};
}

}  // namespace

bool names_a_library(const Request& request, const std::string& config_json) {
  return request.templated() != nullptr && !config_json.empty() &&
         !provider_of(config_from_json(config_json).folded()).empty();
}

Libraries::Libraries(const Services& services, const Request& request, const pb::Device& device,
                     const Patience& patience, bool has_runner)
    : op_(request.op, request.templated()),
      architecture_(device.architecture()),
      ruled_out_(request.own_only || !op_) {
  if (ruled_out_) return;
  all_ = has_runner && !is_emulated(device)
             ? survey(services, request, device, patience)
             : all_refusing(request, device, "architecture: a library runs only on a real GPU");
}

Kernel Libraries::kernel_for(const std::string& config) const {
  for (const pb::Library& library : all_) {
    if (std::ranges::find(library.configs(), config) == library.configs().end()) continue;
    Artifact artifact = library_artifact(*op_, architecture_named(architecture_), config_from_json(config));
    artifact.compiler = library.version();
    artifact.needs = library.needs();
    artifact.object = library.object();
    return std::make_shared<const pb::Artifact>(to_proto(artifact));
  }
  return nullptr;
}

std::string Libraries::complete(const std::string& config_json) const {
  const Config wanted = config_from_json(config_json).folded();
  const std::string provider = provider_of(wanted);
  if (ruled_out_) throw InputError(concat("--config names ", provider, ", which --provider own rules out"));
  const auto library = std::ranges::find(all_, provider, &pb::Library::provider);
  if (library == all_.end()) {
    std::vector<std::string> names;
    for (const pb::Library& known : all_) names.push_back(known.provider());
    throw InputError(concat("--config: no provider '", provider, "' for this workload and target; ",
                            names.empty() ? "no library takes this task" : "there is " + join(names, ", "),
                            ", and our own configs name none"));
  }
  if (!library->refusal().empty()) throw InputError(concat(provider, " refuses, ", library->refusal()));
  for (const std::string& config : library->configs()) {
    if (has_knobs(config_from_json(config), wanted)) return config;
  }
  throw InputError(concat(
      "--config: ", provider, " has no such config here. It offers:\n  ", join(library->configs(), "\n  "),
      library->left_out().empty() ? "" : "\nLeft out:\n  ", join(library->left_out(), "\n  ")));
}

}  // namespace tunerd
