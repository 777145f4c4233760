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
          guest/mock_pmu.c
  COMMENT "Recording Debian's kernel in QEMU" VERBATIM)
add_custom_target(kernel_recording DEPENDS ${recording}/truth)
