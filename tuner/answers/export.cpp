#include "base/text.h"
#include "formats/lock/entry.h"
#include "tuner/answers/commands.h"
#include "tuner/answers/shipping.h"
#include "tuner/trials/work_group.h"

namespace tunerd {

pb::Package export_kernel(const Services& services, const pb::ExportRequest& wanted,
                          const Patience& patience) {
  check_export_name(wanted.name());
  Work work{.queue = build_queue};
  pb::ExportTask& task = *work.task.mutable_export_kernel();
  task.set_name(wanted.name());
  task.set_model(!wanted.parts().empty());
  pb::Package package;
  for (pb::ShippedKernel& kernel : kernels_to_ship(services, wanted, patience)) {
    *package.add_records() = kernel.record();
    // So that a lock file of the same records exports the same bytes.
    *task.add_kernels() = lock::lasting_part_of(std::move(kernel));
  }
  const pb::Result result = WorkGroup(services.tracker).call(std::move(work), patience).result;
  if (result.has_failure())
    throw std::runtime_error(
        concat("cannot export: ", result.failure().message(), '\n', result.failure().log()));
  if (result.functions_size() != package.records_size())
    throw std::runtime_error(
        concat("cannot export: ", result.worker(), " did not name a function for each kernel"));

  *package.mutable_files() = result.files();
  *package.mutable_functions() = result.functions();
  return package;
}

}  // namespace tunerd
