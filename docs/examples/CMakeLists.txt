# A project of its own. It uses an installed ptdecode or, given -DPTDECODE_GIT_URL=URL, fetches and builds one.
cmake_minimum_required(VERSION 3.25)
project(ptdecode_examples C CXX)

if(PTDECODE_GIT_URL)
  include(FetchContent)
  set(PTDECODE_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(ptdecode GIT_REPOSITORY ${PTDECODE_GIT_URL} GIT_TAG ${PTDECODE_GIT_TAG})
  FetchContent_MakeAvailable(ptdecode)
else()
  find_package(ptdecode 1 REQUIRED)
endif()

foreach(source count_instructions.cpp profile.cpp print_calls.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ptdecode::ptdecode)
endforeach()
