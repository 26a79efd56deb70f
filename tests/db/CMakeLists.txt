tunerd_test(database SOURCES database_test.cpp marks_test.cpp LIBRARIES tunerd_db)
