#pragma once

#include <string>
#include <vector>

#include "tuner/request.h"
#include "tuner/services.h"

namespace tunerd {

// Whether --config names a library. Throws InputError.
bool names_a_library(const Request& request, const std::string& config_json);

// What the vendors' libraries offer for one workload on one device model.
class Libraries {
 public:
  // None, as with --provider own.
  Libraries() = default;
  // Asks the runners, unless the request rules libraries out or the device cannot run them.
  Libraries(const Services& services, const Request& request, const pb::Device& device,
            const Patience& patience, bool has_runner = true);

  const std::vector<pb::Library>& all() const { return all_; }
  // Null if the config is not on offer.
  Kernel kernel_for(const std::string& config) const;
  // The first config on offer that has these knobs. Throws InputError, with the library's reason.
  std::string complete(const std::string& config_json) const;

 private:
  std::vector<pb::Library> all_;
  std::shared_ptr<const Operator> op_;
  std::string architecture_;
  bool ruled_out_ = true;
};

}  // namespace tunerd
