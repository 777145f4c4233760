# What bench.py needs besides ptdecode itself.
add_executable(libipt_blocks libipt_blocks.cpp)
target_link_libraries(libipt_blocks PRIVATE ipt)
set_target_properties(libipt_blocks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)

add_custom_target(bench_tools)
add_dependencies(bench_tools libipt_blocks sim_tools)

# What scale.py needs.
add_executable(crowd crowd.cpp)
target_link_libraries(crowd PRIVATE test_support)
set_target_properties(crowd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)

# As a user would build it.
add_executable(count_instructions ${PROJECT_SOURCE_DIR}/docs/examples/count_instructions.cpp)
target_link_libraries(count_instructions PRIVATE ptdecode::ptdecode)
set_target_properties(count_instructions PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)
add_dependencies(bench_tools count_instructions)
