# What the pool's tests share with its benchmarks.
tunerd_library(pool_harness
  SOURCES chaos.cpp fake_fleet.cpp ledger.cpp proxy.cpp
  PUBLIC tunerd_harness tunerd_db
  PRIVATE tunerd_rpc)
set_source_files_properties(chaos.cpp ledger.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(fake_fleet.cpp proxy.cpp PROPERTIES COMPILE_OPTIONS -O1)

tunerd_test(pool
  SOURCES durability_test.cpp model_job_test.cpp pool_test.cpp
  LIBRARIES tunerd_client tunerd_pool_harness tunerd_formats tunerd_runner_tasks)
