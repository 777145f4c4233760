cmake_minimum_required(VERSION 3.25)
project(ptdecode VERSION 1.1.0 LANGUAGES C CXX
  DESCRIPTION "Decodes the Intel PT, Intel BTS and Arm CoreSight traces in perf.data")

option(PTDECODE_TESTS "Build the tests, the simulator and the benchmarks" OFF)
option(PTDECODE_PYTHON "Build the Python package, in python/" OFF)
option(PTDECODE_INSTALL "Make the rules that install and package" ${PROJECT_IS_TOP_LEVEL})
option(PTDECODE_WERROR "Treat warnings as errors" OFF)
set(PTDECODE_SANITIZE "" CACHE STRING "A value for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)  # a project that embeds this one and chooses nothing still wants it quick
endif()

include(cmake/Settings.cmake)
include(cmake/Layers.cmake)

add_subdirectory(decoder)
add_subdirectory(auxtrace)
add_subdirectory(session)
add_subdirectory(analysis)
add_subdirectory(output)
add_subdirectory(record)
add_subdirectory(bindings)
add_subdirectory(tools)
include(cmake/Library.cmake)

if(PTDECODE_SANITIZE AND NOT PTDECODE_SANITIZE MATCHES fuzzer)
  include(cmake/QuickSanitizers.cmake)
endif()

if(PTDECODE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PTDECODE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
