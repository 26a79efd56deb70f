# Needs only the standard library and CUDA's headers, so the GPU check has it too.
tunerd_library(launch_list SOURCES launch_list.cpp PUBLIC tunerd_schedules)
tunerd_plugin_code(launcher_code launcher.cpp)
target_link_libraries(launcher_code PRIVATE tunerd_cuda_headers)
