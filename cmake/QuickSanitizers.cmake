# Settings that shorten the build and the tests under sanitizers. They leave out no check.

# Optimising these takes longer than it saves the tests.
foreach(target ptdecode_output ptdecode_record ptdecode_commands)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

# Of an inline function, the linker keeps the first copy that it meets. So the optimised layers go first, or they would
# call unoptimised copies. A fixed address spares each start the relocation of UBSan's tables.
set(optimised decoder auxtrace session analysis)
list(TRANSFORM optimised REPLACE ".+" "$<TARGET_FILE:ptdecode_\\0>")
set(options -no-pie -Wl,--whole-archive ${optimised} -Wl,--no-whole-archive)
target_link_options(ptdecode_output INTERFACE "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${options}>")
