find_package(GTest REQUIRED)

set(PTDECODE_SIM_BUILD "" CACHE PATH "Another build folder, whose simulator and corpus this one uses")

add_subdirectory(sim)
add_subdirectory(kernel)
if(NOT PTDECODE_SIM_BUILD)
  add_subdirectory(bench)
endif()

add_library(test_settings INTERFACE)
target_link_libraries(test_settings INTERFACE ptdecode_c ptdecode_output GTest::gmock GTest::gtest ipt sim_truth)
target_compile_options(test_settings INTERFACE -O0)  # the tests' own code is slow to compile and quick to run
target_compile_definitions(test_settings INTERFACE
  PTDECODE_TOOL="$<TARGET_FILE:ptdecode>"
  PTDECODE_CORPUS="${PROJECT_BINARY_DIR}/corpus"
  PTDECODE_SOURCE="${PROJECT_SOURCE_DIR}")
if(PTDECODE_SANITIZE MATCHES fuzzer)
  target_compile_options(test_settings INTERFACE -fno-sanitize=fuzzer-no-link)  # only the product's coverage counts
endif()

# These go through millions of samples, which takes longer than optimising them.
set_source_files_properties(support/samples.cpp session/ground_truth_test.cpp threads/parallel_test.cpp
  PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC test_settings)
target_precompile_headers(test_support PRIVATE <fmt/format.h> <gmock/gmock.h> <filesystem> <fstream> <random> <span>)

# Makes the program FOLDER_tests, and a CTest test of each NAME_test.cpp in the folder. The files are compiled as one,
# like the product's, so no two may use one name for two things.
function(add_test_folder folder)
  cmake_path(GET folder FILENAME label)
  set(program ${label}_tests)
  file(GLOB suites CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_library(${program}_code OBJECT ${suites})  # as library code, it can share the precompiled headers
  set_target_properties(${program}_code PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${program}_code PUBLIC test_support)
  target_precompile_headers(${program}_code REUSE_FROM test_support)
  add_executable(${program})
  target_link_libraries(${program} PRIVATE ${program}_code)
  foreach(suite ${suites})
    cmake_path(GET suite STEM name)
    add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 ${name}.cpp)
    set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77)  # see support/main.cpp
  endforeach()
endfunction()

file(GLOB_RECURSE folders CONFIGURE_DEPENDS *_test.cpp)
list(TRANSFORM folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  add_test_folder(${folder})
endforeach()

target_link_libraries(record_tests_code PUBLIC ptdecode_record)

# The sanitizers leave out suites that mostly wait for outside programs.
set_property(TEST script_perf_test guest_perf_test gdb_test APPEND PROPERTY LABELS outside)

# The longest start first.
set_tests_properties(ground_truth_test parallel_test calls_test check_test PROPERTIES COST 100)

add_subdirectory(fuzz)

if(NOT PTDECODE_SANITIZE)
  add_test(NAME exported_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/library/check-symbols $<TARGET_FILE:ptdecode_shared>)
endif()

if(PTDECODE_PYTHON)
  find_package(Python3 REQUIRED)
  foreach(suite api cluster spe raw)
    add_test(NAME python_${suite}_test
      COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python/${suite}_test.py)
    set_tests_properties(python_${suite}_test PROPERTIES
      ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PTDECODE_BUILD=${PROJECT_BINARY_DIR};DEBUGINFOD_URLS=")
  endforeach()
  add_test(NAME probe_test
    COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/record/probe_test.py)
  set_tests_properties(probe_test PROPERTIES ENVIRONMENT PTDECODE_BUILD=${PROJECT_BINARY_DIR})
  add_test(NAME page_test
    COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/page/page_test.py)
  set_tests_properties(page_test PROPERTIES LABELS outside TIMEOUT 900
    ENVIRONMENT "PTDECODE_BUILD=${PROJECT_BINARY_DIR};DEBUGINFOD_URLS=")
endif()
