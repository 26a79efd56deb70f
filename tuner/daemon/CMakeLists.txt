tunerd_program(tunerd
  SOURCES
    admin_service.cpp blob_store.cpp dashboard_service.cpp exchange_service.cpp exposure.cpp gate.cpp http_routes.cpp
    http_server.cpp inquiry_service.cpp kernel_data_service.cpp main.cpp metrics.cpp output_quota.cpp pool_service.cpp
    reception.cpp records_service.cpp served_service.cpp server.cpp tuner_service.cpp
  LIBRARIES
    tunerd_answers tunerd_exchange tunerd_rpc tunerd_web gRPC::grpc++_reflection
    OpenSSL::SSL anl)
# cpp-httplib is slow to optimise, and does little of the work of an answer.
set_source_files_properties(http_server.cpp PROPERTIES COMPILE_OPTIONS -O0)
tunerd_generate(tunerd cpp 0 health)
