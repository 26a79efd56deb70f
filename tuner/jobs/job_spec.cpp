#include "tuner/jobs/job_spec.h"

#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "proto/blob.h"
#include "tuner/request.h"

namespace tunerd {
namespace {

constexpr int most_parts = 2000;
constexpr int64_t most_calls = 1'000'000'000;

std::string identity_of(const Request& request) {
  const pb::Workload& workload = request.workload;
  return join(
      std::vector<std::string>{workload.task(), workload.shape(), workload.layout(), workload.dtype(),
                               workload.epilogue(),
                               concat(workload.deterministic(), workload.direct() ? " direct" : "",
                                      workload.threads() > 1 ? concat(" threads ", workload.threads()) : "",
                                      request.own_only ? " own" : ""),
                               request.op->fingerprint()},
      "|");
}

// Joins the parts that are one workload in different words. Returns a digest of them all.
std::string check_parts(pb::JobSpec& spec) {
  if (spec.parts_size() > most_parts)
    throw InputError(
        concat("a job may have ", most_parts, " distinct workloads, and this one has ", spec.parts_size()));
  const auto given = std::move(*spec.mutable_parts());
  spec.clear_parts();
  std::map<std::string, pb::Part*> known;
  for (const pb::Part& part : given) {
    if (part.count() < 0 || part.count() > most_calls)
      throw InputError(concat("a part's count is ", part.count(), "; expected at most ", most_calls));
    const Request request(query_for(part, spec.query()));
    if (!known.empty() && request.workload.threads() != spec.parts(0).workload().threads())
      throw InputError("--threads must be the same for all workloads of a job");
    pb::Part*& joined = known[identity_of(request)];
    if (joined == nullptr) *(joined = spec.add_parts())->mutable_workload() = request.workload;
    joined->set_count(joined->count() + std::max<int64_t>(part.count(), 1));
    joined->mutable_nodes()->MergeFrom(part.nodes());
  }
  Sha256 hash;
  for (const auto& [identity, part] : known) hash.add(concat(identity, '|', part->count(), '\n'));
  return "model " + hash.finish();
}

}  // namespace

std::string check_spec(pb::JobSpec& spec) {
  const std::string model = spec.parts().empty() ? "" : check_parts(spec);
  const Request request(smallest_query(spec));
  if (spec.trials() < 1) throw InputError("--trials: expected a whole number from 1");
  const auto is_amount = [](double value) { return std::isfinite(value) && value >= 0; };
  if (spec.early_stopping() < 0 || !is_amount(spec.time_budget_seconds()) ||
      !is_amount(spec.timeout_seconds())) {
    throw InputError("--early-stopping, --time-budget and --timeout cannot be negative");
  }
  spec.set_tuner(tuner_named(spec.tuner()));
  pb::Query& query = *spec.mutable_query();
  *query.mutable_workload() = model.empty() ? request.workload : pb::Workload();
  query.set_target(request.target.text());
  query.set_cache(request.cache);
  query.set_provider(request.own_only ? "own" : "all");
  return join(
      std::vector<std::string>{
          model.empty() ? identity_of(request) : model, query.target(), normalized(request.model),
          request.cache, spec.tuner(),
          concat(spec.trials(), ' ', spec.seed(), ' ', spec.early_stopping(), ' ', spec.time_budget_seconds(),
                 ' ', spec.timeout_seconds(), spec.until_converged() ? " until converged" : "",
                 spec.no_transfer() ? " no transfer" : "", spec.refresh() ? " refresh" : "")},
      "|");
}

}  // namespace tunerd
