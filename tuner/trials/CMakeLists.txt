tunerd_library(trials
  SOURCES evaluator.cpp kernel_supply.cpp libraries.cpp library_trials.cpp own_kernels.cpp work_group.cpp
  PUBLIC tunerd_services)
