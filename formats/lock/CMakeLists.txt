tunerd_library(lock SOURCES entry.cpp file.cpp folder.cpp text.cpp PUBLIC tunerd_proto)
