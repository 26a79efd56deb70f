tunerd_library(jobs
  SOURCES
    allotment.cpp finals.cpp job.cpp job_board.cpp job_description.cpp job_manager.cpp job_spec.cpp stopping.cpp
    task_search.cpp task_set.cpp transfer.cpp
  PUBLIC tunerd_search tunerd_trials)
