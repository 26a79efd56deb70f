#include "tuner/answers/shipping.h"

#include "base/text.h"
#include "tuner/answers/borrowing.h"
#include "tuner/best.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

// Throws NotFoundError.
Borrowed make_up_for_miss(const Services& services, const pb::Query& query, const Patience& patience) {
  const Request request(query);
  if (!query.nearest()) throw NotFoundError(explain_miss(services, request));
  std::vector<std::string> objections;
  if (auto borrowed = borrow(services, request, patience, objections)) return std::move(*borrowed);
  std::string message = explain_miss(services, request) + "\n  --nearest found no config that suits it.";
  constexpr size_t longest_objection = 800;
  for (const std::string& objection : objections)
    message += "\n    " + objection.substr(0, longest_objection);
  throw NotFoundError(message);
}

pb::ShippedKernel ship(const Services& services, const pb::Part& part, const pb::Query& query,
                       const Patience& patience) {
  const Request request(with_served_overrides(services, query));
  pb::ShippedKernel kernel;
  *kernel.mutable_part() = part;
  *kernel.mutable_part()->mutable_workload() = request.workload;
  kernel.mutable_part()->mutable_workload()->clear_weights_path();
  if (const auto stored = find_best(services, request)) {
    *kernel.mutable_record() = stored->record;
    *kernel.mutable_artifact() = *kernel_of(services, *stored);
  } else {
    const Borrowed borrowed = make_up_for_miss(services, query, patience);
    *kernel.mutable_record() = borrowed.record;
    *kernel.mutable_artifact() = *borrowed.kernel;
  }
  return kernel;
}

}  // namespace

pb::Record record_to_serve(const Services& services, const pb::Query& query, const Patience& patience) {
  const auto stored = find_best(services, Request(with_served_overrides(services, query)));
  return stored ? stored->record : make_up_for_miss(services, query, patience).record;
}

pb::Query aimed_at_one_device(const Services& services, const std::vector<pb::Part>& parts, pb::Query query) {
  for (const pb::Part& part : parts) {
    if (const auto stored = find_best(services, Request(query_for(part, query)))) {
      aim_at(query, stored->record.device());
      break;
    }
  }
  return query;
}

std::vector<pb::ShippedKernel> kernels_to_ship(const Services& services, const pb::ExportRequest& wanted,
                                               const Patience& patience) {
  const std::vector<pb::Part> parts = parts_or_workload(wanted.parts(), wanted.query());
  pb::Query query = aimed_at_one_device(services, parts, wanted.query());
  std::vector<pb::ShippedKernel> kernels;
  std::vector<std::string> misses;
  for (const pb::Part& part : parts) {
    try {
      kernels.push_back(ship(services, part, query_for(part, query), patience));
      aim_at(query, kernels.back().record().device());
    } catch (const NotFoundError& miss) {
      if (wanted.parts().empty()) throw;
      misses.emplace_back(miss.what());
    }
  }
  if (misses.empty()) return kernels;
  throw Uncovered(concat("there are records for ", kernels.size(), " of ", parts.size(), " workloads"),
                  misses);
}

}  // namespace tunerd
