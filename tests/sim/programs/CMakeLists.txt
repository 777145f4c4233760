# The programs that the simulator traces. Debian's GCC builds them whatever compiles the project, and without the
# project's flags, so that they are the same in every build.
set(outputs "")
set(common_flags -O2 -g -Wall -Wextra -Werror -Wl,--build-id -I${SIM_ROOT})
foreach(folder ${SIM_ROOT} ${CMAKE_CURRENT_BINARY_DIR})
  # GCC 12 passes only the second option on to the assembler.
  list(APPEND common_flags -ffile-prefix-map=${folder}=. -fdebug-prefix-map=${folder}=.)
endforeach()

# sim_program(NAME COMPILER SOURCE FLAG...); COMPILER is the name of a Debian package.
function(sim_program name package source)
  string(REGEX REPLACE "^(gcc|g\\+\\+)-(.*)" "\\2-\\1" compiler ${package})
  string(MAKE_C_IDENTIFIER SIM_${compiler} variable)
  find_program(${variable} ${compiler})
  if(${variable})
    set(command ${${variable}} ${common_flags} ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN} -o ${SIM_PROGRAMS}/${name})
  else()
    set(command ${CMAKE_COMMAND} -E echo "${name} needs the package ${package}" COMMAND ${CMAKE_COMMAND} -E false)
  endif()
  add_custom_command(OUTPUT ${SIM_PROGRAMS}/${name} COMMAND ${command} DEPENDS ${source} work.h keep.h VERBATIM)
  set(outputs ${outputs} ${SIM_PROGRAMS}/${name} PARENT_SCOPE)
endfunction()

set(freestanding -static -nostdlib -ffreestanding -fno-pie -no-pie -fno-math-errno -fno-stack-protector)
set(own_runtime -std=c++20 -static-libstdc++ -static-libgcc -Wl,-z,lazy)
set(library -shared -fPIC)

file(MAKE_DIRECTORY ${SIM_PROGRAMS})
sim_program(raytrace gcc raytrace.c ${freestanding})
sim_program(raytrace-a64 gcc-aarch64-linux-gnu raytrace.c ${freestanding})
sim_program(worker gcc worker.c)
sim_program(worker-nopie gcc worker.c -fno-pie -no-pie -gdwarf-4 -Wl,--emit-relocs)
sim_program(worker-i386 gcc-i686-linux-gnu worker.c)
sim_program(worker-a64 gcc-aarch64-linux-gnu worker.c)
sim_program(worker-a32 gcc-arm-linux-gnueabihf worker.c)
sim_program(stacks g++ stacks.cpp ${own_runtime})
sim_program(stacks-a64 g++-aarch64-linux-gnu stacks.cpp ${own_runtime})
sim_program(launcher gcc launcher.c)
sim_program(libfirst.so gcc library.c ${library})
sim_program(libsecond.so gcc library.c ${library} -DSECOND)
sim_program(runtime gcc runtime.c)
sim_program(vdso.so gcc vdso.c ${library} -nostdlib -Wl,-z,noseparate-code)
sim_program(vmlinux gcc kernel.S -nostdlib -static -Wl,-Ttext=0xffffffff81000000,-e,_text)
sim_program(module.ko gcc kernel.S -nostdlib -r -DMODULE)

# NAME runs, and NAME.real goes into the symfs.
sim_program(events gcc events.c)
sim_program(events.real gcc events.c -DREAL)
sim_program(stripped g++ stacks.cpp ${own_runtime})
sim_program(stripped.real g++ stacks.cpp ${own_runtime} -s)

add_custom_target(sim_programs DEPENDS ${outputs})
set(SIM_PROGRAM_FILES ${outputs} PARENT_SCOPE)
