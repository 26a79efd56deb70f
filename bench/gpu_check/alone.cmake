# Stands in for the top-level CMakeLists.txt, with only the libraries that need no third-party package.
option(TUNERD_WERROR "Treat compiler warnings as errors" OFF)
include(../../cmake/Conventions.cmake)
# The build counts against the check's time, and the host's code is never timed.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

find_package(Threads REQUIRED)
find_package(CUDAToolkit 12.0 REQUIRED)
find_library(TUNERD_NVRTC nvrtc HINTS "${CUDAToolkit_LIBRARY_DIR}" REQUIRED)
add_library(tunerd_cuda_headers INTERFACE)
target_include_directories(tunerd_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

foreach(folder base schedules providers builder/cuda builder/export/cuda runner/cuda)
  add_subdirectory(${TUNERD_ROOT}/${folder} ${folder} EXCLUDE_FROM_ALL)
endforeach()
# The folders of these two also declare targets that need more.
tunerd_library(measure
  SOURCES ${TUNERD_ROOT}/runner/comparison.cpp ${TUNERD_ROOT}/runner/timing.cpp PUBLIC tunerd_schedules)
tunerd_library(test_support SOURCES ${TUNERD_ROOT}/tests/support/awkward_shapes.cpp PUBLIC tunerd_schedules)
