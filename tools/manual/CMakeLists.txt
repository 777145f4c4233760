add_executable(ptdecode_manual manual.cpp)
target_link_libraries(ptdecode_manual PRIVATE ptdecode_commands)

set(page ${PROJECT_BINARY_DIR}/ptdecode.1)
add_custom_command(OUTPUT ${page} COMMAND ptdecode_manual ${CMAKE_CURRENT_SOURCE_DIR}/ptdecode.1.in ${page}
  DEPENDS ptdecode_manual ptdecode.1.in VERBATIM)
add_custom_target(ptdecode_man_page ALL DEPENDS ${page})
