tunerd_library(test_support SOURCES awkward_shapes.cpp PUBLIC tunerd_schedules)

# What the verifier is held against, in its tests and benchmarks.
tunerd_library(oracle
  SOURCES brute_force.cpp mutants.cpp random_kernels.cpp referee.cpp specimens.cpp
  PUBLIC tunerd_verify tunerd_test_support)

find_package(ONNX CONFIG REQUIRED)
tunerd_library(onnx_models
  SOURCES onnx_models.cpp
  PUBLIC tunerd_base
  PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
