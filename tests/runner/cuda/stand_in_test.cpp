// The other tests mean little unless the stand-in is as strict as cuda.h says that a driver is.

#include <dlfcn.h>

#include <thread>

#include "runner/cuda/context.h"
#include "tests/runner/cuda/fresh_process.h"

namespace tunerd::testing {
namespace {

TEST_CASE("the stand-in refuses what cuda.h forbids") {
  on_stand_in({}, [] {
    const cuda::Driver& driver = cuda::Driver::get();
    CUdeviceptr address = 0;
    REQUIRE(driver.allocate(&address, 64) == CUDA_ERROR_INVALID_CONTEXT);
    CUdevice device = 0;
    REQUIRE(driver.device_at(&device, 1) == CUDA_ERROR_INVALID_DEVICE);

    const cuda::Context context(list_cuda_devices().at(0).identity);
    REQUIRE(driver.allocate(&address, 0) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(driver.allocate(&address, size_t{1} << 40) == CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(driver.allocate(&address, 64) == CUDA_SUCCESS);
    REQUIRE(driver.fill_words(address, 0, 17, context.stream()) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(driver.fill_words(address + 2, 0, 1, context.stream()) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(driver.free(address + 4) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(driver.free(address) == CUDA_SUCCESS);
    REQUIRE(driver.free(address) == CUDA_ERROR_INVALID_VALUE);
    CUmodule module = nullptr;
    REQUIRE(driver.load_module(&module, "no cubin") == CUDA_ERROR_INVALID_IMAGE);
  });
}

TEST_CASE("the stand-in's work is not done until it is waited for") {
  on_stand_in({}, [] {
    const cuda::Context context(list_cuda_devices().at(0).identity);
    const cuda::Driver& driver = context.driver();
    const auto memory = context.allocate(4, Stage::load);
    const auto event = context.make_event();
    float milliseconds = 0;
    REQUIRE(driver.elapsed_time(&milliseconds, event.get(), event.get()) == CUDA_ERROR_INVALID_HANDLE);

    unsigned word = 0;
    REQUIRE(driver.fill_words(memory.get(), 7, 1, context.stream()) == CUDA_SUCCESS);
    REQUIRE(driver.copy_to_host(&word, memory.get(), 4, context.stream()) == CUDA_SUCCESS);
    REQUIRE(driver.record_event(event.get(), context.stream()) == CUDA_SUCCESS);
    REQUIRE(word == 0);
    REQUIRE(driver.elapsed_time(&milliseconds, event.get(), event.get()) == CUDA_ERROR_NOT_READY);
    context.finish(Stage::run, "copying");
    REQUIRE(word == 7);
  });
}

#define ENTRY(name) reinterpret_cast<decltype(&(name))>(dlsym(dlopen(TUNERD_STAND_IN, RTLD_NOW), #name))

TEST_CASE("the stand-in refuses during a capture what cuda.h forbids, and then gives no graph") {
  on_stand_in({}, [] {
    const cuda::Context context(list_cuda_devices().at(0).identity);
    const cuda::Driver& driver = context.driver();
    CUstream stream = nullptr;
    REQUIRE(driver.create_stream(&stream, CU_STREAM_DEFAULT) == CUDA_SUCCESS);
    const auto during = [&](CUstreamCaptureMode mode, const std::function<CUresult()>& action) {
      REQUIRE(ENTRY(cuStreamBeginCapture_v2)(stream, mode) == CUDA_SUCCESS);
      const CUresult result = action();
      CUgraph graph = nullptr;
      REQUIRE(ENTRY(cuStreamEndCapture)(stream, &graph) ==
              (result == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
      return result;
    };
    CUdeviceptr address = 0;
    CUmodule module = nullptr;
    const auto allocate = [&] { return driver.allocate(&address, 64); };
    const auto allocate_elsewhere = [&] {
      CUresult result{};
      std::thread([&] {
        context.enter(Stage::run);
        result = allocate();
      }).join();
      return result;
    };
    constexpr CUstreamCaptureMode global = CU_STREAM_CAPTURE_MODE_GLOBAL;
    constexpr CUstreamCaptureMode relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
    constexpr CUresult refused = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    REQUIRE(during(global, allocate) == refused);
    REQUIRE(during(global, allocate_elsewhere) == refused);
    REQUIRE(during(global, [&] { return driver.load_module(&module, "a cubin"); }) == refused);
    REQUIRE(during(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, allocate) == refused);
    REQUIRE(during(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, allocate_elsewhere) == CUDA_SUCCESS);
    REQUIRE(during(relaxed, allocate) == CUDA_SUCCESS);
    REQUIRE(during(relaxed, [&] { return driver.synchronize(stream); }) == refused);
    REQUIRE(during(relaxed, ENTRY(cuCtxSynchronize)) == refused);
    REQUIRE(during(relaxed, [&] { return driver.fill_words(address, 0, 1, nullptr); }) ==
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    CUstreamCaptureMode mode = relaxed;
    REQUIRE(ENTRY(cuThreadExchangeStreamCaptureMode)(&mode) == CUDA_SUCCESS);
    REQUIRE(during(global, allocate) == CUDA_SUCCESS);
  });
}

}  // namespace
}  // namespace tunerd::testing
