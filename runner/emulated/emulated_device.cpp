#include "runner/emulated/emulated_device.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/failure.h"
#include "base/host_memory.h"
#include "base/text.h"
#include "runner/emulated/global_races.h"
#include "runner/emulated/module.h"
#include "runner/emulated/trial.h"
#include "runner/emulated/user_kernel.h"

namespace tunerd {
namespace {

using emulated::fail;
using emulated::Fault;

int64_t bytes_needed(const Artifact& artifact, const Inputs& inputs) {
  return inputs.bytes() + artifact.packed_bytes + artifact.workspace_bytes + std::ssize(artifact.tables);
}

class EmulatedKernel : public LoadedKernel {
 public:
  EmulatedKernel(const Artifact& artifact, const CudaLimits& limits, const Inputs& inputs)
      : ptx_(artifact.ptx),
        launches_(artifact.run_launches),
        y_type_(inputs.y_type()),
        instruction_limit_(emulated::instruction_limit_for(bytes_needed(artifact, inputs))) {
    try {
      module_ = emulated::Module::load(ptx_, memory_);
    } catch (const Fault& fault) {
      fail(Stage::load, fault, ptx_);
    }
    for (const Launch& launch : artifact.pack_launches) check_launch(launch, limits, pointer_count);
    for (const Launch& launch : launches_)
      check_launch(launch, limits, pointer_count + inputs.operands.size());

    x_ = upload("x", inputs.x.bytes());
    for (const Values& operand : inputs.operands)
      operands_.push_back(upload("an operand of the epilogue", operand.bytes()));
    tables_ = upload("the tables", std::as_bytes(std::span(artifact.tables)));
    weights_ = upload("w", inputs.w.bytes());
    if (!artifact.pack_launches.empty()) {
      const uint64_t packed = memory_.allocate("the packed weights", artifact.packed_bytes);
      launch_all(artifact.pack_launches, {0, weights_, packed, 0, tables_});
      memory_.release(std::exchange(weights_, packed));
      memory_.near(packed)->read_only = true;
      counters_ = {};
    }
    y_ = memory_.allocate("y", inputs.y_bytes());
    workspace_ = memory_.allocate("the workspace", artifact.workspace_bytes);
    output_.resize(inputs.y_bytes());
  }

  Values run() override {
    counters_ = {};
    memory_.near(y_)->poison();
    memory_.near(workspace_)->poison();
    std::vector<uint64_t> pointers{x_, weights_, y_, workspace_, tables_};
    pointers.insert(pointers.end(), operands_.begin(), operands_.end());
    launch_all(launches_, pointers);
    std::copy_n(memory_.near(y_)->data(), output_.size(), output_.data());
    return Values::view(y_type_, output_);
  }

  Sample time(int64_t, CacheMode) override { emulated::refuse_timing(); }
  std::vector<Counter> counters() const override { return emulated::listed(counters_); }

 private:
  static constexpr size_t pointer_count = 5;

  void check_launch(const Launch& launch, const CudaLimits& limits, size_t pointers) const {
    const emulated::Kernel* kernel = module_.find(launch.kernel);
    const auto is_pointer = [](const emulated::Span& parameter) { return parameter.bytes == 8; };
    if (kernel == nullptr || kernel->parameters.size() != pointers ||
        !std::ranges::all_of(kernel->parameters, is_pointer)) {
      fail(Stage::load, Status::crash, Blame::task,
           concat("the PTX has no kernel ", launch.kernel, " that takes ", pointers, " pointers"));
    }
    emulated::require_startable(*kernel, launch, limits);
  }

  uint64_t upload(std::string name, std::span<const std::byte> bytes) {
    const uint64_t address = memory_.allocate(std::move(name), std::ssize(bytes));
    memory_.near(address)->write(0, bytes);
    memory_.near(address)->read_only = true;
    return address;
  }

  void launch_all(const std::vector<Launch>& launches, const std::vector<uint64_t>& pointers) {
    std::vector<const void*> arguments;
    for (const uint64_t& pointer : pointers) arguments.push_back(&pointer);
    try {
      for (const Launch& launch : launches) {
        emulated::run_kernel(*module_.find(launch.kernel), emulated::geometry_of(launch), arguments, memory_,
                             instruction_limit_, counters_);
      }
    } catch (const Fault& fault) {
      fail(Stage::run, fault, ptx_);
    }
  }

  std::string ptx_;
  std::vector<Launch> launches_;
  DType y_type_;
  int64_t instruction_limit_;
  emulated::Module module_;
  emulated::GlobalMemory memory_;
  emulated::Counters counters_;
  uint64_t x_ = 0;
  uint64_t weights_ = 0;
  uint64_t y_ = 0;
  uint64_t workspace_ = 0;
  uint64_t tables_ = 0;
  std::vector<uint64_t> operands_;
  std::vector<std::byte> output_;
};

class EmulatedDevice : public Device {
 public:
  explicit EmulatedDevice(const Architecture& architecture)
      : limits_(architecture.cuda),
        info_{.kind = "emulated",
              .model = "emulated " + architecture.name,
              .architecture = architecture.name,
              .identity = "emulated-" + architecture.name,
              .driver = "PTX emulator",
              // The runner holds its own copy of every tensor beside the device's.
              .memory_bytes = host_memory_bytes() / 2} {}

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<LoadedKernel> load(const Artifact& artifact, const Inputs& inputs) override {
    const auto host_bytes_for = [&](const Artifact& built) {
      return bytes_needed(built, inputs) +
             emulated::GlobalRaces::history_factor * (inputs.y_bytes() + built.workspace_bytes);
    };
    admit(artifact, host_bytes_for(artifact), host_bytes_for({}));
    return std::make_unique<EmulatedKernel>(artifact, limits_, inputs);
  }

  std::unique_ptr<LoadedUserKernel> load_user_kernel(const Artifact& artifact,
                                                     std::span<const UserArgument> arguments) override {
    const int64_t bytes = emulated::host_bytes_for(arguments);
    admit(artifact, bytes, bytes);
    return emulated::load_user_kernel(artifact, limits_, arguments);
  }

 private:
  void admit(const Artifact& artifact, int64_t bytes, int64_t bytes_for_any_config) const {
    if (artifact.architecture != info_.architecture) {
      fail(Stage::load, Status::infrastructure, Blame::infrastructure,
           concat("a kernel built for ", artifact.architecture, " was sent to ", info_.model));
    }
    if (bytes <= info_.memory_bytes) return;
    fail(Stage::load, Status::over_limit,
         bytes_for_any_config <= info_.memory_bytes ? Blame::config : Blame::task,
         concat("out of memory: the kernel needs ", bytes, " bytes, and ", info_.model, " has ",
                info_.memory_bytes));
  }

  CudaLimits limits_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> open_emulated_device(const Architecture& architecture) {
  if (architecture.backend != Backend::cuda)
    throw InputError(concat("cannot emulate ", architecture.name, ": it is no GPU architecture"));
  return std::make_unique<EmulatedDevice>(architecture);
}

}  // namespace tunerd
