#pragma once

// What the CUDA plug-ins need of the driver, to pack weights.

#include <cuda.h>
#include <library_types.h>

#include <cstring>
#include <memory>

#include "providers/kit/library.h"

namespace tunerd::plugin {

inline constinit Library driver;
#define DRIVER(name) TUNERD_SYMBOL(driver, name)

// The caller has a context, so this finds the driver that is loaded already.
inline Reason load_driver() {
  return driver.open("libcuda.so.1") ? nullptr : "not installed: NVIDIA's driver, libcuda.so.1";
}

template <>
inline Reason explain(CUresult status, const char* function) {
  const char* words = "an error that the driver cannot name";
  Calls().value(DRIVER(cuGetErrorString), status, &words);
  return say(Text::of("%s failed: %s", function, words != nullptr ? words : "an unknown error"));
}

// The statuses of a library that are refusals.
template <typename Status>
struct Refusals {
  Status unsupported;
  const char* unsupported_kind;
  Status wrong_gpu;
  Status not_started;

  // `words` are the library's own for the status.
  Reason explain(Status status, const char* function, const char* words) const {
    const char* kind = status == unsupported   ? unsupported_kind
                       : status == wrong_gpu   ? "architecture: "
                       : status == not_started ? "version: it does not start with this driver and GPU; "
                                               : "";
    return say(Text::of("%s%s failed: %s", kind, function,
                        words != nullptr ? words : "the library does not say why"));
  }
};

// What the exported interface promises of every buffer.
inline constexpr uint32_t buffer_alignment = 64;

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The libraries want more of a workspace, so a plan asks for this much room to move its start.
inline constexpr size_t workspace_alignment = 256;

inline void* aligned_workspace(const Operands& operands) {
  return pointer_to((address_of(operands.workspace) + workspace_alignment - 1) & ~(workspace_alignment - 1));
}

inline cudaDataType cuda_type(DType type) {
  constexpr std::array types{CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF, CUDA_R_8I, CUDA_R_32I};
  return types[static_cast<size_t>(type)];
}

// Zero or one, in the type of the sums.
inline const void* factor(DType input, bool one) {
  static constexpr std::array<float, 2> reals{0, 1};
  static constexpr std::array<int32_t, 2> integers{0, 1};
  return is_integer(input) ? static_cast<const void*>(&integers[one]) : &reals[one];
}

// `get_property` is a library's GetProperty.
template <typename Function>
Reason describe_version(const char* title, const char* file, Symbol<Function> get_property, Text& version,
                        Text& needs) {
  Calls calls;
  std::array<int, 3> parts{};
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL})
    calls(get_property, part, &parts[part]);
  version = Text::of("%s %d.%d.%d", title, parts[0], parts[1], parts[2]);
  needs = Text::of("%s (%s) and NVIDIA's driver", file, version.get());
  return calls.failure != nullptr ? calls.failure : load_driver();
}

template <typename Element>
using HostArray = std::unique_ptr<Element[], decltype(&free)>;

// Zeroed. Null if there is no memory.
template <typename Element>
HostArray<Element> host_array(size_t count) {
  return {static_cast<Element*>(calloc(count + 1, sizeof(Element))), free};
}

inline Reason copy_weights(const Problem& problem, const void* w, void* packed, void* stream) {
  Calls calls;
  calls(DRIVER(cuMemcpyDtoDAsync), address_of(packed), address_of(w),
        w_elements(problem) * size_of(problem.type), static_cast<CUstream>(stream));
  return calls.failure;
}

// Packs on the host, since it happens once. `arrange` gets the weights, and zeroed bytes to fill.
template <typename Arrange>
Reason pack_on_host(const Problem& problem, const void* w, void* packed, size_t packed_bytes, void* stream,
                    Arrange arrange) {
  const size_t w_bytes = w_elements(problem) * size_of(problem.type);
  const auto from = host_array<char>(w_bytes);
  const auto to = host_array<char>(packed_bytes);
  if (!from || !to) return "out of memory";
  const auto queue = static_cast<CUstream>(stream);
  Calls calls;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  calls(DRIVER(cuStreamIsCapturing), queue, &capture);
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return "these weights are packed on the host, which a graph cannot capture: pack them before";
  calls(DRIVER(cuMemcpyDtoHAsync), from.get(), address_of(w), w_bytes, queue);
  calls(DRIVER(cuStreamSynchronize), queue);
  arrange(from.get(), to.get());
  calls(DRIVER(cuMemcpyHtoDAsync), address_of(packed), to.get(), packed_bytes, queue);
  calls(DRIVER(cuStreamSynchronize), queue);
  return calls.failure;
}

// Beside NHWC tensors, libraries want the filters' channels last too. Bytes past the filters are zeroed.
inline Reason pack_filters(const Problem& problem, const void* w, void* packed, size_t packed_bytes,
                           void* stream) {
  const int64_t channels = problem.k / problem.groups;
  const int64_t taps = problem.rows.taps * problem.columns.taps;
  const int64_t size = size_of(problem.type);
  return pack_on_host(problem, w, packed, packed_bytes, stream, [&](const char* from, char* to) {
    for (int64_t i = 0; i < w_elements(problem); ++i) {
      const int64_t transposed =
          (i / (taps * channels) * channels + i % channels) * taps + i / channels % taps;
      memcpy(to + i * size, from + (problem.channels_last != 0 ? transposed : i) * size, size);
    }
  });
}

}  // namespace tunerd::plugin
