# Fails if an include runs against the order of the folders, or takes a library outside its folder.
# Every target can reach every header, so the compiler would not object.
cmake_minimum_required(VERSION 3.25)
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)

# Each may include those before it.
set(folders base schedules program providers proto access formats worker builder runner tracker db client explain
  repro tuner cli)
set(libraries llvm/ lld/ nvrtc.h xgboost/ sqlite3.h)
set(homes builder builder builder tuner db)

# The same within tuner/. The files at its top are for all of them.
set(tuner_folders search replay trials jobs answers exchange web daemon)

set(allowed "")
foreach(folder IN ITEMS . ${tuner_folders})
  list(APPEND allowed ${folder})
  file(GLOB files RELATIVE ${root} ${root}/tuner/${folder}/*.h ${root}/tuner/${folder}/*.cpp)
  foreach(file IN LISTS files)
    file(STRINGS ${root}/${file} includes REGEX "^#include")
    foreach(include IN LISTS includes)
      if(include MATCHES "\"tuner/([a-z]+)/" AND NOT CMAKE_MATCH_1 IN_LIST allowed)
        message(SEND_ERROR "${file}: ${include}: tuner/${CMAKE_MATCH_1} comes after tuner/${folder}")
      endif()
    endforeach()
  endforeach()
endforeach()

set(allowed "")
foreach(folder IN LISTS folders)
  list(APPEND allowed ${folder})
  # Not *.cc: those are only text that a program writes out.
  file(GLOB_RECURSE files RELATIVE ${root} ${root}/${folder}/*.h ${root}/${folder}/*.cpp)
  foreach(file IN LISTS files)
    file(STRINGS ${root}/${file} includes REGEX "^#include")
    # It needs only base, and settings files are read through it.
    list(FILTER includes EXCLUDE REGEX "formats/text_file.h")
    foreach(include IN LISTS includes)
      if(include MATCHES "\"([a-z]+)/" AND CMAKE_MATCH_1 IN_LIST folders AND NOT CMAKE_MATCH_1 IN_LIST allowed)
        message(SEND_ERROR "${file}: ${include}: ${CMAKE_MATCH_1} comes after ${folder}")
      endif()
      foreach(library home IN ZIP_LISTS libraries homes)
        if(include MATCHES "<${library}" AND NOT folder STREQUAL home)
          message(SEND_ERROR "${file}: ${include}: only ${home} may use this library")
        endif()
      endforeach()
    endforeach()
  endforeach()
endforeach()
