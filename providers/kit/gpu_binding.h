#pragma once

// An exported CUDA kernel, over the plug-in that this is linked with. What a plan holds belongs to one
// context, so each context gets a plan at its first call.

#include <pthread.h>

#include "providers/kit/codes.h"
#include "providers/kit/gpu.h"

namespace tunerd::plugin {

// Makes a stream's context the thread's for a while.
class ContextOfStream {
 public:
  ContextOfStream(Calls& calls, CUstream stream) {
    CUcontext current = nullptr;
    calls(DRIVER(cuCtxGetCurrent), &current);
    if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
      if (current == nullptr) adopt_primary_context(calls);
      return;
    }
    CUcontext wanted = current;
    const CUresult result = calls.value(DRIVER(cuStreamGetCtx), stream, &wanted);
    // A stream of a green context may not tell, and then its user has made it current.
    if (result == CUDA_ERROR_NOT_SUPPORTED) return;
    if (result != CUDA_SUCCESS) calls.failure = explain(result, "cuStreamGetCtx");
    if (wanted == current) return;
    calls(DRIVER(cuCtxPushCurrent), wanted);
    pushed_ = calls.failure == nullptr;
  }
  ContextOfStream(const ContextOfStream&) = delete;
  ContextOfStream& operator=(const ContextOfStream&) = delete;
  ~ContextOfStream() {
    CUcontext popped = nullptr;
    if (pushed_) Calls().value(DRIVER(cuCtxPopCurrent), &popped);
  }

 private:
  // As the CUDA runtime does in a thread that has chosen no device.
  static void adopt_primary_context(Calls& calls) {
    CUdevice first = 0;
    CUcontext primary = nullptr;
    calls(DRIVER(cuDeviceGet), &first, 0);
    calls(DRIVER(cuDevicePrimaryCtxRetain), &primary, first);
    calls(DRIVER(cuCtxSetCurrent), primary);
  }

  bool pushed_ = false;
};

// Safe to share between threads. It is never torn down: a graph may still refer to its kernels, and a
// context frees them when it ends.
class GpuBinding {
 public:
  constexpr GpuBinding(const Problem* problem, const char* config) : problem_(problem), config_(config) {}

  // Why this thread's latest call failed, or null.
  static Reason error() { return latest_failure; }

  int check() {
    return with_plan(nullptr, [](void* /*plan*/) { return Reason{}; });
  }

  // `size` is one of the plug-in's two. Zero if there is no plan.
  size_t bytes(size_t (*size)(const void* plan)) {
    size_t answer = 0;
    with_plan(nullptr, [&](void* plan) {
      answer = size(plan);
      return Reason{};
    });
    return answer;
  }

  int pack(const void* w, void* packed, void* stream) {
    return with_plan(stream, [&](void* plan) { return tunerd_plugin_pack(plan, w, packed, stream); });
  }

  int call(const void* x, const void* packed, std::array<const void*, 2> given, void* y, void* workspace,
           void* stream) {
    Operands operands{.x = x, .packed = packed, .y = y, .workspace = workspace, .stream = stream};
    operands.take_epilogue(*problem_, given.data());
    return with_plan(stream, [&](void* plan) { return tunerd_plugin_call(plan, &operands); });
  }

 private:
  static constexpr int oldest_driver = 12000;

  struct Opened {
    // Unlike its handle, a context's number is never used again.
    unsigned long long context;
    Opened* older;
    void* plan = nullptr;
    pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  };

  static Reason start_driver() {
    if (const Reason lack = load_driver()) return lack;
    Calls calls;
    int version = 0;
    calls(DRIVER(cuDriverGetVersion), &version);
    if (calls.failure == nullptr && version < oldest_driver) {
      return say(Text::of("version: NVIDIA's driver is for CUDA %d.%d, and 12.0 or later is needed",
                          version / 1000, version % 1000 / 10));
    }
    calls(DRIVER(cuInit), 0);
    return calls.failure;
  }

  static Reason driver_trouble() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    static constinit Text trouble;
    pthread_once(&once, [] {
      if (const Reason reason = start_driver()) trouble = Text::of("%s", reason);
    });
    return *trouble.get() == '\0' ? nullptr : trouble.get();
  }

  template <typename Use>
  int with_plan(void* stream, Use use) {
    latest_failure = driver_trouble();
    if (latest_failure != nullptr) return code::no_driver;
    Calls calls;
    const ContextOfStream scope(calls, static_cast<CUstream>(stream));
    unsigned long long context = 0;
    calls(DRIVER(cuCtxGetId), nullptr, &context);
    Opened* opened = calls.failure == nullptr ? find_or_open(calls, context) : nullptr;
    if (opened != nullptr) {
      pthread_mutex_lock(&opened->turn);
      calls.failure = use(opened->plan);
      pthread_mutex_unlock(&opened->turn);
    }
    latest_failure = calls.failure;
    if (latest_failure == nullptr) return code::success;
    constexpr const char* kind = "architecture: ";
    return strncmp(latest_failure, kind, strlen(kind)) == 0 ? code::wrong_device : code::failed;
  }

  Opened* find(unsigned long long context) const {
    Opened* opened = newest_;
    while (opened != nullptr && opened->context != context) opened = opened->older;
    return opened;
  }

  Opened* find_or_open(Calls& calls, unsigned long long context) {
    if (Opened* known = find(context)) return known;
    pthread_mutex_lock(&opening_);
    if (find(context) == nullptr) open(calls, context);
    pthread_mutex_unlock(&opening_);
    return find(context);
  }

  void open(Calls& calls, unsigned long long context) {
    require_device(calls);
    // Loading is no part of any graph, so it need not trouble a capture in this thread or another.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    calls(DRIVER(cuThreadExchangeStreamCaptureMode), &mode);
    if (calls.failure != nullptr) return;
    Identity identity{};
    void* plan = nullptr;
    calls.failure = tunerd_plugin_load(&identity);
    if (calls.failure == nullptr) calls.failure = tunerd_plugin_open(problem_, config_, &plan);
    Calls().value(DRIVER(cuThreadExchangeStreamCaptureMode), &mode);
    if (calls.failure != nullptr) return;
    if (void* room = malloc(sizeof(Opened))) {
      newest_ = new (room) Opened{context, newest_, plan};
    } else {
      tunerd_plugin_close(plan);
      calls.failure = "out of memory";
    }
  }

  // A cubin runs on its own major version, from its minor version up.
  void require_device(Calls& calls) const {
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    calls(DRIVER(cuCtxGetDevice), &device);
    calls(DRIVER(cuDeviceGetAttribute), &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    calls(DRIVER(cuDeviceGetAttribute), &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    if (calls.failure != nullptr || (major == problem_->sm / 10 && minor >= problem_->sm % 10)) return;
    calls.failure = say(Text::of("architecture: the kernel is for sm_%ld, and GPU %d is sm_%d%d",
                                 problem_->sm, device, major, minor));
  }

  static inline thread_local constinit Reason latest_failure = nullptr;

  const Problem* problem_;
  const char* config_;
  std::atomic<Opened*> newest_ = nullptr;
  pthread_mutex_t opening_ = PTHREAD_MUTEX_INITIALIZER;
};

}  // namespace tunerd::plugin
