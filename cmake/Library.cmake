# libptdecode.so, which is ptdecode::ptdecode to other projects.
set(layers decoder auxtrace session analysis output c)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:ptdecode_\\1>")
set(version_script ${PROJECT_SOURCE_DIR}/cmake/exports.map)

add_library(ptdecode_shared SHARED ${layers})
add_library(ptdecode::ptdecode ALIAS ptdecode_shared)
target_link_libraries(ptdecode_shared PRIVATE ptdecode_c)
target_link_options(ptdecode_shared PRIVATE LINKER:--version-script=${version_script} LINKER:-Bsymbolic-functions)
target_compile_features(ptdecode_shared INTERFACE cxx_std_20)
target_include_directories(ptdecode_shared INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
set_target_properties(ptdecode_shared PROPERTIES OUTPUT_NAME ptdecode EXPORT_NAME ptdecode LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script})
