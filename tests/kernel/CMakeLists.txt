# It boots the kernel itself, with the program that was built here.
find_package(Python3 REQUIRED)
add_test(NAME recorder_kernel_test
  COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/recorder_kernel_test.py)
set_tests_properties(recorder_kernel_test PROPERTIES LABELS outside COST 100
  ENVIRONMENT "PTDECODE_BUILD=${PROJECT_BINARY_DIR};DEBUGINFOD_URLS=;PERF_CONFIG=/dev/null")

# The recording of a real kernel that real_kernel_test reads. Making it boots the kernel in QEMU, so it is not part of
# `all`, and builds that borrow another's corpus borrow this too. `./dev test` unpacks the kernel into build/linux.
set(recording ${PROJECT_BINARY_DIR}/kernel)
if(PTDECODE_SIM_BUILD)
  file(CREATE_LINK ${PTDECODE_SIM_BUILD}/kernel ${recording} SYMBOLIC)
  return()
endif()

set(linux ${PROJECT_BINARY_DIR}/linux)
add_custom_command(OUTPUT ${recording}/truth
  COMMAND ${SIM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/record.py ${linux} ${recording}
  DEPENDS ${linux}/vmlinuz record.py execution.py pt_encoder.py plugin.c markers.h guest/guest.h guest/init.c guest/job.c
          guest/mock_pmu.c guest/init.h emulator.py
  COMMENT "Recording Debian's kernel in QEMU" VERBATIM)
add_custom_target(kernel_recording DEPENDS ${recording}/truth)
