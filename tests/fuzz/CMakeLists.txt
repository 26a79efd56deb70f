# .ci/parts/fuzz builds this, and nothing else does. Only the parsers are compiled again, with clang, coverage and
# the sanitizers. What they call comes from the ordinary libraries.
set(libraries access command_line emulated exchange formats lock logs onnx onnx_models replay schedules
  snapshot_writer t1 table text_file)
list(TRANSFORM libraries PREPEND tunerd_)

file(GLOB_RECURSE parsers RELATIVE ${TUNERD_ROOT} ${TUNERD_ROOT}/formats/*.cpp)
list(APPEND parsers access/tokens.cpp base/text.cpp client/query.cpp client/snapshot.cpp db/merge.cpp
  program/named_file.cpp program/settings.cpp proto/config_json.cpp schedules/bsr/pattern.cpp
  schedules/config_text.cpp schedules/shape_text.cpp tuner/exchange/entry_check.cpp
  tuner/exchange/entry_text.cpp tuner/exchange/import.cpp tuner/replay/recorded_space.cpp)
foreach(name checks expression functions options parser spelling tokens value)
  list(APPEND parsers schedules/user/${name}.cpp)
endforeach()
foreach(name assembler decoder module ptx_text registers source_lines synchronisation)
  list(APPEND parsers runner/emulated/${name}.cpp)
endforeach()
file(GLOB instructions ${TUNERD_ROOT}/runner/emulated/*_instructions.cpp)
list(TRANSFORM parsers PREPEND ${TUNERD_ROOT}/)

add_library(fuzzed_parsers OBJECT EXCLUDE_FROM_ALL ${parsers} ${instructions})
add_executable(parser_fuzz EXCLUDE_FROM_ALL
  array_targets.cpp kernel_targets.cpp main.cpp model_target.cpp record_targets.cpp typed_targets.cpp words.cpp)
find_package(libzip CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
target_link_libraries(fuzzed_parsers PUBLIC ${libraries} libzip::zip ONNX::onnx ONNX::onnx_proto)
target_link_libraries(parser_fuzz PRIVATE fuzzed_parsers)
target_compile_definitions(parser_fuzz PRIVATE TUNERD_ROOT="${TUNERD_ROOT}")
# Optimising code with this many checks takes longer than the fuzzing.
target_compile_options(fuzzed_parsers PRIVATE -O0)
target_precompile_headers(fuzzed_parsers PRIVATE <algorithm> <array> <cmath> <filesystem> <fstream> <functional>
  <iomanip> <map> <memory> <numeric> <optional> <set> <span> <sstream> <variant>)
target_compile_options(parser_fuzz PRIVATE -O0)

set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/clang.sh)
set_target_properties(fuzzed_parsers parser_fuzz PROPERTIES
  CXX_COMPILER_LAUNCHER ${launcher} CXX_LINKER_LAUNCHER ${launcher})
set_target_properties(parser_fuzz PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
# Or the linter would read each parser twice.
set_target_properties(fuzzed_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
