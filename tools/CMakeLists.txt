add_compile_definitions(PTDECODE_VERSION="${PROJECT_VERSION}")
find_package(CLI11 REQUIRED)

# The subcommands register themselves, so they are linked as objects.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
ptdecode_header_view(tools tools)
add_library(ptdecode_commands OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(ptdecode_commands PUBLIC ptdecode_tools_headers ptdecode_front ptdecode_record_front
  PRIVATE CLI11::CLI11)
ptdecode_compile_by_folder(ptdecode_commands)
# It runs once, and is slow to optimise.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

# It holds the library's code itself, and so runs from wherever it is copied to.
add_executable(ptdecode main.cpp)
target_link_libraries(ptdecode PRIVATE ptdecode_commands)
set_target_properties(ptdecode PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Loading libstdc++.so takes about a millisecond. The copy is hidden from OpenCSD and plug-ins, which load their own, and
# libgcc stays shared, so that one unwinder serves all.
if(fmt_VERSION_MAJOR EQUAL 9 AND NOT PTDECODE_SANITIZE)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-libstdc++ HAS_STATIC_LIBSTDCXX)
endif()
if(HAS_STATIC_LIBSTDCXX)
  target_sources(ptdecode PRIVATE static_runtime/fmt.cpp)
  target_link_options(ptdecode PRIVATE -static-libstdc++ LINKER:--as-needed LINKER:--exclude-libs,ALL)
endif()

# With this folder first on PATH, the program stands in for perf.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/perf-link)
file(CREATE_LINK ../ptdecode ${PROJECT_BINARY_DIR}/perf-link/perf SYMBOLIC)

if(PTDECODE_INSTALL)
  add_subdirectory(manual)
  add_subdirectory(one_file)
elseif(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(ptdecode PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
