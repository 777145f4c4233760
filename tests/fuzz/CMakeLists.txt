# A libFuzzer program for each NAME_fuzzer.cpp. Without clang's instrumentation they are only shown to clang-tidy.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL fuzzer.cpp trace_input.cpp)
target_link_libraries(fuzz_support PUBLIC test_support)
if(NOT PTDECODE_SANITIZE MATCHES fuzzer)
  add_library(fuzzers_lint OBJECT EXCLUDE_FROM_ALL ${fuzzers})
  target_link_libraries(fuzzers_lint PRIVATE fuzz_support)
  return()
endif()

# These run for every edge and sample, so unlike the tests' code they are optimised.
set_source_files_properties(fuzzer.cpp trace_input.cpp PROPERTIES COMPILE_OPTIONS -O1)

foreach(fuzzer ${fuzzers})
  get_filename_component(name ${fuzzer} NAME_WE)
  add_executable(${name} ${fuzzer})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME ${name} COMMAND ${name} -runs=0 --seeds=${name}.seeds ${name}.seeds)
endforeach()
