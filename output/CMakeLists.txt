# Capstone and SQLite themselves are loaded only when Arm code is disassembled, or a database written.
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
find_path(SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

ptdecode_layer(output ptdecode_analysis nlohmann_json::nlohmann_json)
target_include_directories(ptdecode_output SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR}
  ${SQLITE_INCLUDE_DIR})

# All that the command and the bindings see besides the public headers.
ptdecode_header_view(front output/dump.h output/output_file.h output/script/field_names.h
  analysis/common/function_name.h output/file_content.h
  output/import.h
  analysis/common/split.h analysis/common/suggestions.h session/bus_errors.h session/phrases.h session/text_file.h)
add_library(ptdecode_front INTERFACE)
target_link_libraries(ptdecode_front INTERFACE ptdecode_front_headers ptdecode_public_headers fmt::fmt
  $<LINK_ONLY:ptdecode_output>)

# The page's files become two strings, between which its data goes. Its modules become one, without their imports and
# exports. So no two may use one name, and only main.js may use another's names while it loads.
file(GLOB modules CONFIGURE_DEPENDS page/script/*.js)
list(FILTER modules EXCLUDE REGEX "/main\\.js$")
list(APPEND modules page/script/main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/page.css ${modules})
set(SCRIPT "")
foreach(module ${modules})
  file(READ ${module} text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND SCRIPT "${text}")
endforeach()
file(READ page/page.css STYLE)
file(READ page/page.html page)
string(REGEX MATCH "^(.*)@DATA@(.*)$" page "${page}")
string(CONFIGURE "${CMAKE_MATCH_1}" BEFORE_DATA @ONLY)
string(CONFIGURE "${CMAKE_MATCH_2}" AFTER_DATA @ONLY)
configure_file(page/page_frame.h.in page/page_frame.h @ONLY)
target_include_directories(ptdecode_output PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)
