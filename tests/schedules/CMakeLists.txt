tunerd_test(schedules SOURCES config_space_test.cpp workload_test.cpp)
add_subdirectory(gpu)
add_subdirectory(user)

# tunerd_trial_test(NAME SOURCES...) makes a test that can verify, compile and run kernels of both backends.
function(tunerd_trial_test name)
  tunerd_test(${name}
    SOURCES ${ARGN}
    LIBRARIES tunerd_cpu_compiler tunerd_cpu_device tunerd_cuda_builder tunerd_emulated tunerd_verify)
endfunction()
tunerd_trial_test(numerics numerics_test.cpp)

# An operator's own tests are in the folder of its name.
get_property(operators GLOBAL PROPERTY TUNERD_OPERATORS)
foreach(name IN LISTS operators)
  # A glob, so that the next build notices a new folder.
  file(GLOB tests CONFIGURE_DEPENDS ${name}/CMakeLists.txt)
  if(tests)
    add_subdirectory(${name})
  endif()
endforeach()
