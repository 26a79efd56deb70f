find_package(ZLIB REQUIRED)

# Each script may use those before it while it loads.
set(scripts dom format address feed widgets text_view commands trial_store plot job_parts jobs_view trial_table
  task_panels findings_panels job_view trial_view records_view workers_view sign_in main)
list(TRANSFORM scripts REPLACE ".+" "page/\\0.js")
set(styles page/frame.css page/panels.css page/content.css)
set(page_text ${CMAKE_CURRENT_BINARY_DIR}/page_text.h)
add_custom_command(OUTPUT ${page_text}
  COMMAND ${CMAKE_COMMAND} "-DSCRIPTS=${scripts}" "-DSTYLES=${styles}" -DOUT=${page_text} -P bundle.cmake
  DEPENDS bundle.cmake ${scripts} ${styles} page/body.html vendor/chart.js/chart.min.js vendor/chart.js/LICENSE
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)

tunerd_library(web
  SOURCES api.cpp findings.cpp job_views.cpp page.cpp record_views.cpp report.cpp ${page_text}
  PUBLIC tunerd_jobs
  PRIVATE tunerd_db_inquiry tunerd_explain_from_proto ZLIB::ZLIB absl::strings)
tunerd_generate(tunerd_web cpp 0 page)
set_source_files_properties(page.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR})
