tunerd_operator(conv2d
  conv2d.cpp reference.cpp shape.cpp winograd.cpp
  cpu.cpp cpu_channels.cpp cpu_depthwise.cpp cpu_pixels.cpp cpu_planes.cpp cpu_staging.cpp cpu_threads.cpp
  cpu_tiling.cpp
  cpu_winograd/algorithms.cpp cpu_winograd/axis.cpp cpu_winograd/filters_in_call.cpp
  cpu_winograd/input.cpp cpu_winograd/kernel.cpp cpu_winograd/output.cpp
  cpu_winograd/packed_filters.cpp cpu_winograd/plan.cpp cpu_winograd/tilings.cpp
  cuda.cpp cuda_depthwise.cpp cuda_direct.cpp cuda_winograd.cpp)
