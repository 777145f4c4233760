# A libFuzzer program for each NAME_fuzzer.cpp. The coverage that guides them slows every test, so only `./dev fuzz`
# compiles it in. Under AddressSanitizer alone they run their seeds, as tests.
if(NOT PTDECODE_SANITIZE MATCHES address)
  return()
endif()
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_library(fuzz_support STATIC fuzzer.cpp trace_input.cpp)
target_link_libraries(fuzz_support PUBLIC test_support)

# These run for every edge and sample, so unlike the tests' code they are optimised.
set_source_files_properties(fuzzer.cpp trace_input.cpp PROPERTIES COMPILE_OPTIONS -O1)

foreach(fuzzer ${fuzzers})
  get_filename_component(name ${fuzzer} NAME_WE)
  add_executable(${name} ${fuzzer})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME ${name} COMMAND ${name} -runs=0 --seeds=${name}.seeds ${name}.seeds)
endforeach()
