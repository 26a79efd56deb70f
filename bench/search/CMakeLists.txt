tunerd_benchmark(search_time SOURCES search_time.cpp LIBRARIES tunerd_replay tunerd_schedules)

tunerd_library(retiming SOURCES retiming.cpp
  PUBLIC tunerd_harness tunerd_measure tunerd_schedules
  PRIVATE tunerd_proto tunerd_cpu_compiler tunerd_cpu_device)
tunerd_benchmark(search_templates SOURCES search_templates.cpp LIBRARIES tunerd_retiming)
tunerd_benchmark(model_budget SOURCES model_budget.cpp LIBRARIES tunerd_retiming)
