#pragma once

// The calls of cuBLASLt, cuDNN and cuSPARSE that the plug-ins make run as plain loops on the stand-in's
// memory. They refuse what the manuals rule out, and what would break our own promises.

#include <library_types.h>

#include <cstdlib>
#include <cstring>

#include "base/values.h"
#include "tests/runner/stand_in/capture.h"

namespace tunerd::stand_in {

inline constexpr size_t workspace_bytes = 1000;

// Converts to any library's status. Zero is success in all of them.
struct Outcome {
  bool succeeded;
  template <typename Status>
  operator Status() const {
    return static_cast<Status>(succeeded ? 0 : 1);
  }
};

template <typename Object>
Outcome create(Object** handle) {
  *handle = new Object();
  return {true};
}

template <typename Object>
Outcome destroy(const Object* handle) {
  delete handle;
  return {true};
}

inline int number_in(const char* variable, int otherwise) {
  const char* given = std::getenv(variable);
  return given != nullptr ? std::stoi(given) : otherwise;
}

inline Outcome tell_version(libraryPropertyType part, int* value) {
  *value = part == MAJOR_VERSION   ? number_in("TUNERD_STAND_IN_LIBRARY_MAJOR", 1)
           : part == MINOR_VERSION ? 2
                                   : 3;
  return {true};
}

template <typename T>
T* on_host(const Gpu& gpu, const void* pointer, int64_t count) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  std::byte* region = gpu.region_of(address, count * sizeof(T)).data();
  return reinterpret_cast<T*>(region + emulated::offset_of(address));
}

inline void require_workspace(const Gpu& gpu, const void* workspace) {
  require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0);
  on_host<char>(gpu, workspace, workspace_bytes);
}

inline DType type_of(cudaDataType type) {
  const std::map<cudaDataType, DType> types{{CUDA_R_32F, DType::f32},
                                            {CUDA_R_16F, DType::f16},
                                            {CUDA_R_16BF, DType::bf16},
                                            {CUDA_R_8I, DType::int8},
                                            {CUDA_R_32I, DType::int32}};
  require(types.contains(type));
  return types.at(type);
}

// Elements in the device's memory.
class Elements {
 public:
  Elements(const Gpu& gpu, const void* pointer, int64_t count, DType type)
      : type_(type),
        bytes_(on_host<std::byte>(gpu, pointer, count * size_of(type_)), count * size_of(type_)) {}

  double operator[](int64_t index) const { return Values::view(type_, bytes_)[index]; }
  void set(int64_t index, double value) const {
    const Values rounded = Values::generate(type_, 1, [&](int64_t) { return value; });
    std::memcpy(&bytes_[index * size_of(type_)], rounded.bytes().data(), size_of(type_));
  }

 private:
  DType type_;
  std::span<std::byte> bytes_;
};

inline double factor_at(const void* place, bool is_integer = false) {
  return is_integer ? static_cast<double>(*static_cast<const int32_t*>(place))
                    : *static_cast<const float*>(place);
}

// `bind` checks the arguments, and returns the work.
inline Outcome queue(CUstream stream, const std::function<std::function<void()>(const Gpu&)>& bind) {
  return {on_stream(stream, [&](Gpu& gpu) {
            object_at(gpu.streams, stream);
            gpu.queue_library_call(bind(gpu));
          }) == CUDA_SUCCESS};
}

}  // namespace tunerd::stand_in
