tunerd_test(onnx
  SOURCES files_test.cpp fusion_test.cpp operators_test.cpp
  LIBRARIES tunerd_onnx tunerd_onnx_models)
