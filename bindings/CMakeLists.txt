add_compile_definitions(PTDECODE_VERSION="${PROJECT_VERSION}")
ptdecode_header_view(bindings bindings)

file(GLOB sources CONFIGURE_DEPENDS c/*.cpp)
add_library(ptdecode_c STATIC ${sources})
target_link_libraries(ptdecode_c PUBLIC ptdecode_bindings_headers ptdecode_front)

if(PTDECODE_PYTHON)
  add_subdirectory(python)
endif()
