tunerd_library(base SOURCES c_names.cpp cores.cpp failure.cpp files.cpp host_memory.cpp numerics.cpp text.cpp values.cpp)
