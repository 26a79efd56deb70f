tunerd_library(harness SOURCES harness.cpp PUBLIC tunerd_program nlohmann_json::nlohmann_json)
target_compile_definitions(tunerd_harness PRIVATE TUNERD_BUILD_FOLDER="${CMAKE_BINARY_DIR}")
target_compile_options(tunerd_harness PRIVATE -O0)
add_dependencies(tunerd_harness programs stand_in_driver)

tunerd_test(commands
  SOURCES bad_input_test.cpp gpu_test.cpp learning_test.cpp search_test.cpp serving_test.cpp
  LIBRARIES tunerd_harness tunerd_formats tunerd_cpu_device)
target_compile_definitions(commands_test PRIVATE
  TUNERD_CMAKE="${CMAKE_COMMAND}" TUNERD_C_COMPILER="${CMAKE_C_COMPILER}" TUNERD_NINJA="${CMAKE_MAKE_PROGRAM}"
  TUNERD_GENERATOR="${CMAKE_GENERATOR}" TUNERD_FIXTURES="${TUNERD_ROOT}/tests/formats/data")
add_subdirectory(pool)

tunerd_test(threads SOURCES threads_test.cpp LIBRARIES tunerd_harness)
target_compile_definitions(threads_test PRIVATE
  TUNERD_C_COMPILER="${CMAKE_C_COMPILER}" TUNERD_THREADS_USER="${CMAKE_CURRENT_SOURCE_DIR}/threads_user.c")

tunerd_test(operations
  SOURCES access_test.cpp limits_test.cpp operations_test.cpp
  LIBRARIES tunerd_harness tunerd_formats tunerd_rpc)
find_program(TUNERD_OPENSSL openssl REQUIRED)
target_compile_definitions(operations_test PRIVATE TUNERD_OPENSSL="${TUNERD_OPENSSL}")

tunerd_test(channel SOURCES channel_test.cpp LIBRARIES tunerd_rpc OpenSSL::Crypto)

tunerd_test(tasks SOURCES model_test.cpp tasks_test.cpp LIBRARIES tunerd_harness tunerd_onnx_models)

tunerd_test(export_command SOURCES export_test.cpp LIBRARIES tunerd_harness tunerd_onnx_models)
target_compile_definitions(export_command_test PRIVATE
  TUNERD_CXX_COMPILER="${CMAKE_CXX_COMPILER}" TUNERD_CUDA_INCLUDE="${TUNERD_CUDA_INCLUDE}" TUNERD_SANITIZE="${TUNERD_SANITIZE}")

tunerd_test(builds SOURCES locked_test.cpp records_test.cpp LIBRARIES tunerd_harness tunerd_db tunerd_onnx_models)
target_compile_definitions(builds_test PRIVATE TUNERD_FIXTURES="${TUNERD_ROOT}/tests/formats/data"
  TUNERD_CMAKE="${CMAKE_COMMAND}" TUNERD_DOCS="${TUNERD_ROOT}/docs")

tunerd_test(exchange_commands SOURCES exchange_test.cpp t4_test.cpp LIBRARIES tunerd_harness tunerd_db)
target_compile_definitions(exchange_commands_test PRIVATE TUNERD_EXAMPLES="${TUNERD_ROOT}/examples/kernels")

tunerd_test(own_kernel SOURCES own_kernel_test.cpp LIBRARIES tunerd_harness tunerd_db tunerd_formats)
target_compile_definitions(own_kernel_test PRIVATE TUNERD_EXAMPLES="${TUNERD_ROOT}/examples/kernels")

tunerd_test(dashboard SOURCES dashboard_test.cpp LIBRARIES tunerd_harness tunerd_db)
