tunerd_library(answers
  SOURCES backlog.cpp borrowing.cpp check.cpp export.cpp inquiry.cpp marks.cpp run.cpp served.cpp shipping.cpp
  PUBLIC tunerd_db_inquiry tunerd_jobs tunerd_lock)
