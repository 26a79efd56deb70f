#include "runner/cuda/cuda_kernel.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/arithmetic.h"
#include "base/error.h"
#include "providers/host.h"
#include "runner/cuda/guarded_buffer.h"
#include "runner/cuda/module.h"

namespace tunerd::cuda {
namespace {

// x, weights, y, workspace, tables, and the operands of the epilogue.
constexpr size_t most_operands = 7;
using Pointers = std::array<CUdeviceptr, most_operands>;

constexpr int64_t operand_alignment = 256;
// A generous guess, which keeps a batch of calls within what a stream can queue.
constexpr int64_t launches_in_a_library_call = 16;

void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

class CudaKernel : public LoadedKernel {
 public:
  CudaKernel(const Context& context, StreamTimer& timer, const Artifact& artifact, const Inputs& inputs,
             std::unique_ptr<LibraryKernel> library)
      : context_(&context),
        timer_(&timer),
        library_(std::move(library)),
        module_(library_ ? std::nullopt : std::make_optional<Module>(context, artifact)),
        steps_(prepare(artifact.run_launches)),
        tables_(context, "the tables",
                std::as_bytes(std::span(library_ ? std::string_view() : artifact.tables))),
        weights_(pack(artifact, inputs.w)),
        x_(context, "x", inputs.x.bytes()),
        y_(context, "y", inputs.y_bytes()),
        workspace_(context, "the workspace",
                   library_ ? library_->workspace_bytes() : artifact.workspace_bytes),
        y_type_(inputs.y_type()),
        output_(inputs.y_bytes()) {
    for (const Values& operand : inputs.operands)
      epilogue_operands_.emplace_back(context, "an operand of the epilogue", operand.bytes());
  }

  Values run() override {
    context_->enter(Stage::run);
    y_.poison(Stage::run);
    workspace_.poison(Stage::run);
    queue_call(pointers(), Stage::run);
    context_->finish(Stage::run, "running the kernel");
    for (const GuardedBuffer* buffer : operands()) buffer->check_guards();
    y_.download(output_);
    has_run_ = true;
    return Values::view(y_type_, output_);
  }

  Sample time(int64_t calls, CacheMode cache) override {
    ensure(calls > 0, "no calls to time");
    if (!has_run_) run();
    context_->enter(Stage::measure);
    if (cache == CacheMode::cold && rotation_.empty()) prepare_rotation();
    return timer_->time(calls, library_ ? launches_in_a_library_call : std::ssize(steps_), [&] {
      queue_call(cache == CacheMode::warm ? pointers() : next_in_rotation(), Stage::measure);
    });
  }

 private:
  // Copies of all operands, side by side.
  struct Rotation {
    Owned<CUdeviceptr> memory;
    Pointers first{};
    int64_t stride = 0;
    int64_t copies = 0;
    int64_t turn = 0;

    bool empty() const { return copies == 0; }
  };

  std::vector<const GuardedBuffer*> operands() const {
    std::vector<const GuardedBuffer*> all{&x_, &weights_, &y_, &workspace_, &tables_};
    for (const GuardedBuffer& operand : epilogue_operands_) all.push_back(&operand);
    return all;
  }
  Pointers pointers() const {
    Pointers addresses{};
    std::ranges::transform(operands(), addresses.begin(), &GuardedBuffer::address);
    return addresses;
  }

  std::vector<Launcher> prepare(const std::vector<Launch>& launches) {
    std::vector<Launcher> steps;
    for (const Launch& launch : launches) steps.push_back(module_->prepare(launch));
    return steps;
  }

  GuardedBuffer pack(const Artifact& artifact, const Values& w) {
    GuardedBuffer given(*context_, "w", w.bytes());
    if (!library_ && artifact.pack_launches.empty()) return given;
    GuardedBuffer packed(*context_, "the packed weights",
                         library_ ? library_->packed_bytes() : artifact.packed_bytes);
    if (library_)
      library_->pack(pointer_to(given.address()), pointer_to(packed.address()), context_->stream());
    queue(prepare(artifact.pack_launches), {0, given.address(), packed.address(), 0, tables_.address()},
          Stage::run);
    context_->finish(Stage::run, "packing the weights");
    packed.check_guards();
    return packed;
  }

  void queue(const std::vector<Launcher>& steps, Pointers values, Stage stage) const {
    // The driver reads only as many as the kernel has parameters.
    std::array<void*, most_operands> arguments{};
    for (size_t i = 0; i < most_operands; ++i) arguments[i] = &values[i];
    for (const Launcher& step : steps) module_->queue(step, arguments.data(), stage);
  }

  void queue_call(const Pointers& values, Stage stage) const {
    if (!library_) return queue(steps_, values, stage);
    std::array<void*, most_operands> p{};
    std::ranges::transform(values, p.begin(), pointer_to);
    library_->call(p[0], p[1], &p[5], p[2], p[3], context_->stream());
  }

  // By the time a copy's turn comes again, the others have pushed it out of the cache.
  void prepare_rotation() {
    Rotation rotation{.first = pointers()};
    for (const GuardedBuffer* buffer : operands())
      rotation.stride += round_up(buffer->bytes(), operand_alignment);
    rotation.copies = std::max<int64_t>(1, ceil_div(context_->cold_bytes(), rotation.stride));
    if (rotation.copies > 1) {
      const int64_t total = rotation.copies * rotation.stride;
      rotation.memory = context_->allocate(total, Stage::measure);
      const CUdeviceptr base = rotation.memory.get();
      int64_t filled = 0;
      for (size_t i = 0; i < operands().size(); ++i) {
        const GuardedBuffer& buffer = *operands()[i];
        rotation.first[i] = base + filled;
        context_->queue_copy(rotation.first[i], buffer.address(), buffer.bytes(), Stage::measure);
        filled += round_up(buffer.bytes(), operand_alignment);
      }
      // From the end, since reading the first copies last would leave them in the cache.
      for (; filled < total; filled *= 2) {
        const int64_t bytes = std::min(filled, total - filled);
        context_->queue_copy(base + filled, base + filled - bytes, bytes, Stage::measure);
      }
      context_->finish(Stage::measure, "copying the operands");
    }
    rotation_ = std::move(rotation);
  }

  Pointers next_in_rotation() {
    Pointers values = rotation_.first;
    for (CUdeviceptr& value : values) value += rotation_.turn * rotation_.stride;
    rotation_.turn = (rotation_.turn + 1) % rotation_.copies;
    return values;
  }

  const Context* context_;
  StreamTimer* timer_;
  std::unique_ptr<LibraryKernel> library_;  // Null for a kernel of our own.
  std::optional<Module> module_;
  std::vector<Launcher> steps_;
  GuardedBuffer tables_;
  GuardedBuffer weights_;
  GuardedBuffer x_;
  GuardedBuffer y_;
  GuardedBuffer workspace_;
  std::vector<GuardedBuffer> epilogue_operands_;
  Rotation rotation_;
  DType y_type_;
  std::vector<std::byte> output_;
  bool has_run_ = false;
};

}  // namespace

std::unique_ptr<LoadedKernel> load_kernel(const Context& context, StreamTimer& timer,
                                          const Artifact& artifact, const Inputs& inputs) {
  context.enter(Stage::load);
  const int64_t w_bytes = std::ssize(inputs.w.bytes());
  const int64_t x_and_y_bytes =
      inputs.bytes() - w_bytes + 2 * GuardedBuffer::guard_bytes * int64_t{most_operands};
  context.require_memory(w_bytes + x_and_y_bytes, Stage::load, Blame::task);
  auto library = artifact.provider.empty() ? nullptr : std::make_unique<LibraryKernel>(artifact);
  const bool packs = library || !artifact.pack_launches.empty();
  // The user's weights are dropped once they are packed, before x and y come.
  const int64_t kept = library ? library->packed_bytes()
                               : std::ssize(artifact.tables) + (packs ? artifact.packed_bytes : w_bytes);
  const int64_t workspace = library ? library->workspace_bytes() : artifact.workspace_bytes;
  context.require_memory(kept + std::max(packs ? w_bytes : 0, x_and_y_bytes + workspace), Stage::load,
                         Blame::config);
  return std::make_unique<CudaKernel>(context, timer, artifact, inputs, std::move(library));
}

}  // namespace tunerd::cuda
