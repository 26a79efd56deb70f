add_subdirectory(search)
add_subdirectory(replay)

# The command line checks queries with this too, so that bad input needs no daemon.
tunerd_library(request SOURCES likeness.cpp request.cpp staleness.cpp PUBLIC tunerd_proto PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(staleness.cpp PROPERTIES
  COMPILE_DEFINITIONS "TUNERD_LLVM_VERSION=\"${LLVM_PACKAGE_VERSION}\";TUNERD_NVRTC=\"${TUNERD_NVRTC}\"")

tunerd_library(services SOURCES background.cpp best.cpp kernel_cache.cpp
  PUBLIC tunerd_db tunerd_providers tunerd_request tunerd_tracker)

add_subdirectory(trials)
add_subdirectory(jobs)
add_subdirectory(answers)
add_subdirectory(exchange)
add_subdirectory(web)
add_subdirectory(daemon)
