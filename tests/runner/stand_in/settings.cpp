#include "tests/runner/stand_in/settings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace tunerd::stand_in {
namespace {

constexpr int most_gpus = 10;

std::string text_setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// Like the real driver, it takes numbers or UUIDs, and stops at the first entry that names no GPU.
std::vector<int> visible_gpus(int count) {
  std::vector<int> all;
  for (int gpu = 0; gpu < count; ++gpu) all.push_back(gpu);
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  std::vector<int> visible;
  for (const std::string& entry : split(list, ",")) {
    const auto named = std::ranges::find_if(all, [&](int gpu) {
      return parse_integer(entry) == gpu || (entry.starts_with("GPU-") && uuid_text(gpu).starts_with(entry));
    });
    if (named == all.end()) break;
    visible.push_back(*named);
    all.erase(named);
  }
  return visible;
}

}  // namespace

int64_t number_setting(const char* name, int64_t otherwise) {
  const char* value = std::getenv(name);
  if (value == nullptr) return otherwise;
  const std::optional<int64_t> number = parse_integer(value);
  if (!number || *number < 0) throw InputError(concat(name, "=", value, ": expected a whole number"));
  return *number;
}

std::string kernel_folder() {
  return text_setting("TUNERD_STAND_IN_KERNELS", "");
}

std::string uuid_text(int gpu) {
  return concat("GPU-0", gpu, "000000-0000-0000-0000-0000000000a5");
}

Settings Settings::from_environment() {
  const int64_t count = number_setting("TUNERD_STAND_IN_DEVICES", 1);
  if (count > most_gpus) throw InputError(concat("TUNERD_STAND_IN_DEVICES: at most ", most_gpus));
  Settings settings{.architecture = architecture_named(text_setting("TUNERD_STAND_IN_ARCHITECTURE", "sm_75")),
                    .memory_bytes = number_setting("TUNERD_STAND_IN_MEMORY", int64_t{2} << 30),
                    .visible = visible_gpus(static_cast<int>(count)),
                    .watchdog = number_setting("TUNERD_STAND_IN_WATCHDOG", 0) != 0,
                    .launches_block = text_setting("CUDA_LAUNCH_BLOCKING", "") == "1",
                    .module_list = text_setting("TUNERD_STAND_IN_MODULE_LIST", "")};
  if (settings.architecture.backend != Backend::cuda)
    throw InputError("TUNERD_STAND_IN_ARCHITECTURE: expected a GPU's, as in sm_75");

  const std::string fault = text_setting("TUNERD_STAND_IN_FAULT", "");
  if (fault.empty()) return settings;
  const std::vector<std::string> parts = split(fault, ":");
  settings.faulty_module = parts.size() == 2 ? parse_integer(parts[1]).value_or(0) : 0;
  if (settings.faulty_module < 1 || (parts[0] != "illegal_address" && parts[0] != "hang"))
    throw InputError(concat("TUNERD_STAND_IN_FAULT=", fault, ": expected illegal_address:N or hang:N"));
  if (settings.module_list.empty())
    throw InputError("TUNERD_STAND_IN_FAULT needs TUNERD_STAND_IN_MODULE_LIST to name a file");
  settings.fault = parts[0] == "hang" ? PlantedFault::hang : PlantedFault::illegal_address;
  return settings;
}

PlantedFault Settings::fault_for(std::string_view cubin) const {
  if (module_list.empty()) return PlantedFault::none;
  const Descriptor file(open(module_list.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file || flock(file.get(), LOCK_EX) != 0) throw_errno("opening " + module_list);
  std::vector<std::string> seen = split(read_file(module_list), "\n");
  std::erase(seen, "");
  const std::string name = fingerprint(cubin);
  const auto place = std::ranges::find(seen, name);
  if (place == seen.end() && write(file.get(), (name + "\n").data(), name.size() + 1) < 0)
    throw_errno("writing " + module_list);
  return place - seen.begin() + 1 == faulty_module ? fault : PlantedFault::none;
}

}  // namespace tunerd::stand_in
