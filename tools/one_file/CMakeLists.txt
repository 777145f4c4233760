# The two parts from which cmake/carry.py makes the program in one file. The first is the command as a library.
add_library(ptdecode_command_module MODULE EXCLUDE_FROM_ALL ../main.cpp)
target_link_libraries(ptdecode_command_module PRIVATE ptdecode_commands)
target_link_options(ptdecode_command_module PRIVATE LINKER:--wrap=dlopen LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ptdecode_command_module PROPERTIES PREFIX "" OUTPUT_NAME command CXX_VISIBILITY_PRESET default)

add_executable(ptdecode_launcher EXCLUDE_FROM_ALL launcher.c)
target_link_libraries(ptdecode_launcher PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ptdecode_launcher PROPERTIES OUTPUT_NAME launcher ENABLE_EXPORTS ON)
add_dependencies(ptdecode_launcher ptdecode_command_module)
