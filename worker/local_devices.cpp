#include "worker/local_devices.h"

#include <google/protobuf/json/json.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "program/command_line.h"
#include "program/process.h"

namespace tunerd {
namespace {

// As long as a child may take to open a device.
constexpr std::chrono::seconds longest_listing{90};

ProcessOutput listing_of(const std::filesystem::path& runner_program, const Target& target) {
  const Descriptor out = memory_file();
  const Descriptor err = memory_file();
  Process runner({.program = runner_program,
                  .arguments = {"--flags-only", "--list-devices", "--target", target.text()},
                  .descriptors = {{STDOUT_FILENO, out.get()}, {STDERR_FILENO, err.get()}}});
  const std::optional<ExitStatus> status = runner.wait_for(longest_listing);
  if (!status) {
    throw std::runtime_error(concat("listing this host's devices has hung for ", longest_listing.count(),
                                    " s, most likely in a driver; --target cpu loads none"));
  }
  return {*status, read_file(out.path()), read_file(err.path())};
}

}  // namespace

std::vector<pb::Device> local_devices(const std::filesystem::path& runner_program, const Target& target) {
  const ProcessOutput listing = listing_of(runner_program, target);
  if (listing.status.code == exit_code::bad_input) {
    throw InputError(std::string(trim(listing.err.substr(listing.err.find(": ") + 1))));
  }
  std::vector<pb::Device> devices;
  for (const std::string& line : split(listing.out, "\n")) {
    if (pb::Device device;
        line.starts_with('{') && google::protobuf::json::JsonStringToMessage(line, &device).ok()) {
      devices.push_back(device);
    }
  }
  if (devices.empty()) {
    throw std::runtime_error(
        concat("cannot list this host's devices (", listing.status.describe(), "): ", listing.err));
  }
  return devices;
}

std::string device_line(const pb::Device& device) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  std::string line;
  ensure(google::protobuf::json::MessageToJsonString(device, &line, options).ok(),
         "a device has no JSON form");
  return line;
}

}  // namespace tunerd
