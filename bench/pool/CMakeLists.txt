tunerd_library(pool_rig SOURCES rig.cpp PUBLIC tunerd_pool_harness tunerd_client)

foreach(name best_latency chaos device_busy large_tensor pool_load)
  tunerd_benchmark(${name} SOURCES ${name}.cpp LIBRARIES tunerd_pool_rig)
endforeach()
target_link_libraries(bench_best_latency PRIVATE tunerd_services)
target_link_libraries(bench_large_tensor PRIVATE tunerd_formats)
