# libptdecode.so, which is ptdecode::ptdecode to other projects.
set(layers decoder auxtrace session analysis output c)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:ptdecode_\\1>")

# Makes a shared library of all layers that exports what the version script MAP names.
function(ptdecode_shared_library target map)
  set(map ${PROJECT_SOURCE_DIR}/cmake/${map})
  add_library(${target} SHARED ${layers})
  target_link_libraries(${target} PRIVATE ptdecode_c)
  target_link_options(${target} PRIVATE LINKER:--version-script=${map} LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ptdecode LINKER_LANGUAGE CXX LINK_DEPENDS ${map})
endfunction()

# The soname rises with each release in which a struct of the C++ headers grows.
ptdecode_shared_library(ptdecode_shared exports.map)
add_library(ptdecode::ptdecode ALIAS ptdecode_shared)
target_compile_features(ptdecode_shared INTERFACE cxx_std_20)
target_include_directories(ptdecode_shared INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
set_target_properties(ptdecode_shared PROPERTIES EXPORT_NAME ptdecode SOVERSION 2)

# Compiled C programs keep running, so the earlier soname lives on for them. It has no C++ symbols: a program that
# needs those stops with an error, where it would otherwise pass structs of the wrong size.
if(PTDECODE_INSTALL)
  include(GNUInstallDirs)
  ptdecode_shared_library(ptdecode_soname_1 c_exports.map)
  set_target_properties(ptdecode_soname_1 PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/soname-1)
  install(TARGETS ptdecode_soname_1 LIBRARY NAMELINK_SKIP)
endif()
