# For tests only: stand_in/libcuda.so.1 in the build folder, which executes on the emulator. It is its own NVML.
add_library(stand_in_driver SHARED capture.cpp context_api.cpp device_api.cpp gpu.cpp settings.cpp work_api.cpp)
target_link_libraries(stand_in_driver PRIVATE tunerd_emulated tunerd_cuda_headers Threads::Threads)
# The program that loads it may have its own copy of the emulator.
target_link_options(stand_in_driver PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(stand_in_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand_in)
add_custom_command(TARGET stand_in_driver POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${CMAKE_BINARY_DIR}/stand_in/libnvidia-ml.so.1)

# Stand-ins for cuBLASLt, cuDNN and cuSPARSE, in stand_in/vendor, on a host that has the real ones' headers.
if(TARGET tunerd_cublaslt AND TARGET tunerd_cudnn AND TARGET tunerd_cusparse)
  add_library(stand_in_vendor SHARED cublas_api.cpp cudnn_api.cpp cusparse_api.cpp)
  target_include_directories(stand_in_vendor PRIVATE ${TUNERD_ROOT})
  target_include_directories(stand_in_vendor SYSTEM PRIVATE
    ${TUNERD_CUBLASLT_INCLUDE} ${TUNERD_CUDNN_INCLUDE} ${TUNERD_CUSPARSE_INCLUDE})
  target_link_libraries(stand_in_vendor PRIVATE stand_in_driver tunerd_base tunerd_cuda_headers)
  set_target_properties(stand_in_vendor PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand_in/vendor)
  foreach(name cublasLt.so.12 cublasLt.so.13 cudnn.so.8 cudnn.so.9 cusparse.so.12)
    add_custom_command(TARGET stand_in_vendor POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E create_symlink libstand_in_vendor.so lib${name}
      WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/stand_in/vendor)
  endforeach()
endif()
