# tunerd_generate(TARGET cpp|grpc LEVEL NAMES...) compiles the messages or the stubs of each NAME.proto at -OLEVEL.
# Generated code is long, and little of it is hot.
function(tunerd_generate target language level)
  list(TRANSFORM ARGN APPEND .proto OUTPUT_VARIABLE files)
  if(language STREQUAL "grpc")
    set(plugin GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
      PLUGIN "protoc-gen-grpc=\$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
  endif()
  protobuf_generate(TARGET ${target} LANGUAGE ${language} APPEND_PATH IMPORT_DIRS ${TUNERD_ROOT}/proto
    PROTOS ${files} OUT_VAR made ${plugin})
  set_source_files_properties(${made} PROPERTIES COMPILE_OPTIONS "-O${level};-w")
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

tunerd_library(proto
  SOURCES blob.cpp config_json.cpp convert.cpp sha256.cpp user_kernel.cpp
  PUBLIC tunerd_schedules protobuf::libprotobuf
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)
tunerd_generate(tunerd_proto cpp 1 tunerd records exchange inquiry)
tunerd_generate(tunerd_proto cpp 0 admin dashboard kernel_data served)

tunerd_library(rpc
  SOURCES channel.cpp tls_probe.cpp
  PUBLIC tunerd_proto gRPC::grpc++
  PRIVATE tunerd_named_file OpenSSL::SSL absl::log_globals)
tunerd_generate(tunerd_rpc grpc 1 tunerd)
tunerd_generate(tunerd_rpc grpc 0 admin dashboard exchange inquiry kernel_data records served)
