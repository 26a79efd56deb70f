tunerd_test(tuner SOURCES allotment_test.cpp stopping_test.cpp LIBRARIES tunerd_jobs)
find_package(ZLIB REQUIRED)
tunerd_test(search
  SOURCES features_test.cpp gaussian_process_test.cpp replay_test.cpp search_test.cpp
  LIBRARIES tunerd_replay tunerd_schedules ZLIB::ZLIB)
tunerd_test(exchange SOURCES imported_logs_test.cpp merge_test.cpp LIBRARIES tunerd_exchange tunerd_logs)
