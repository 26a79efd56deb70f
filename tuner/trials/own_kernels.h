#pragma once

// What a daemon does about a user's own kernel before it works on it.

#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

bool has_user_kernel(const pb::JobSpec& spec);
// Throws std::runtime_error unless this daemon may compile and run users' code.
void expect_kernels_allowed(const Services& services);

// A query with none of --input, --reference, --trust and --tolerance takes those of an earlier job on the
// same source. For a look-up, that is the job whose record should be served.
pb::Query with_served_overrides(const Services& services, pb::Query query);
// For new work it happens only if there would be no reference otherwise: a kernel that has been checked once
// is never again tuned unchecked.
pb::Query with_last_reference(const Services& services, pb::Query query);

// The size of the space and what takes configs out of it, as lines for the user.
std::string census_report(const user::Task& task, const Architecture& architecture);

// Puts into the log the text of each FILE:LINE of the kernel that the message names.
void quote_source(const user::Kernel& kernel, pb::Failure& failure);

}  // namespace tunerd
