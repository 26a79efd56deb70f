#pragma once

// The requests that need workers but store nothing.

#include <functional>
#include <vector>

#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

// Reports the configs in the order in which they were drawn, and tells of each library that refuses.
void check_configs(const Services& services, const pb::CheckRequest& check, const Patience& patience,
                   const std::function<void(const pb::Trial&)>& report,
                   const std::function<void(const std::string&)>& tell);

// Of the blobs that must follow the start of a run. Throws InputError.
std::vector<uintmax_t> input_sizes(const Request& request, const pb::RunRequest::Start& start);

struct RunOutcome {
  pb::RunReply::End end;
  Blob output;  // Null after a failure.
};
RunOutcome run_kernel(const Services& services, const Request& request, const pb::RunRequest::Start& start,
                      std::vector<Blob> inputs, const Patience& patience);

pb::Package export_kernel(const Services& services, const pb::ExportRequest& wanted,
                          const Patience& patience);

}  // namespace tunerd
