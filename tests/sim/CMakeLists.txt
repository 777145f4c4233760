# The trace simulator, the corpus that it writes, and the library that reads the corpus's truth.
# It can also be configured on its own: cmake -S tests/sim -B build
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(tracesim C CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Werror)
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(SIM_ELF elf REQUIRED)
find_library(SIM_ZSTD zstd REQUIRED)
find_library(SIM_ZYDIS Zydis REQUIRED)
find_program(SIM_PYTHON python3 REQUIRED)

set(PTDECODE_SIM_SEED 1 CACHE STRING "Varies the scheduling, interrupts, clocks and addresses of the test corpus")

get_filename_component(SIM_ROOT ${CMAKE_CURRENT_SOURCE_DIR}/../.. ABSOLUTE)
set(SIM_TOOLS ${CMAKE_BINARY_DIR}/sim)
set(SIM_PROGRAMS ${SIM_TOOLS}/programs)
set(SIM_CORPUS ${CMAKE_BINARY_DIR}/corpus)

add_library(sim_truth STATIC truth_reader.cpp)
target_include_directories(sim_truth PUBLIC ${SIM_ROOT})
target_compile_definitions(sim_truth PRIVATE SIM_CORPUS_DIR="${SIM_CORPUS}")
target_link_libraries(sim_truth PRIVATE nlohmann_json::nlohmann_json)

if(PTDECODE_SIM_BUILD)
  file(CREATE_LINK ${PTDECODE_SIM_BUILD}/corpus ${SIM_CORPUS} SYMBOLIC)
  file(CREATE_LINK ${PTDECODE_SIM_BUILD}/sim ${SIM_TOOLS} SYMBOLIC)
  return()
endif()

set(sources
  code/image.cpp code/isa_arm.cpp code/isa_x86.cpp
  guest/virtual_machine.cpp guest/walked_thread.cpp
  hardware/coresight.cpp hardware/etm_packets.cpp hardware/etm_sink.cpp hardware/intel.cpp hardware/pt_packets.cpp
  hardware/pt_unit.cpp hardware/spe.cpp
  machine/cpu.cpp machine/kcore.cpp machine/kernel.cpp machine/loader.cpp machine/machine.cpp machine/traced_kernel.cpp
  machine/user_replay.cpp
  record/features.cpp record/perf_file.cpp record/recorder.cpp
  truth/call_stack.cpp truth/truth_writer.cpp
  main.cpp settings.cpp)
add_executable(tracesim ${sources})
target_link_libraries(tracesim PRIVATE fmt::fmt nlohmann_json::nlohmann_json ${SIM_ELF} ${SIM_ZSTD} ${SIM_ZYDIS})
set_target_properties(tracesim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SIM_TOOLS})
# As one translation unit it builds several times quicker.
set_target_properties(tracesim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(sim_capture MODULE capture/plugin.cpp)
target_compile_options(sim_capture PRIVATE -fno-omit-frame-pointer)
set_target_properties(sim_capture PROPERTIES PREFIX "" OUTPUT_NAME capture LIBRARY_OUTPUT_DIRECTORY ${SIM_TOOLS})

# Whatever the build type: QEMU cannot load a sanitized plugin, and a slow simulator would hold up every test.
foreach(tool tracesim sim_capture)
  target_include_directories(${tool} PRIVATE ${SIM_ROOT})
  target_compile_options(${tool} PRIVATE -O1 -g0 -fno-sanitize=all)
  target_link_options(${tool} PRIVATE -fno-sanitize=all)
endforeach()

add_subdirectory(programs)
add_custom_target(sim_tools)
add_dependencies(sim_tools tracesim sim_capture sim_programs)

add_custom_command(OUTPUT ${SIM_CORPUS}/cases.txt
  COMMAND ${SIM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/make_corpus.py --build ${CMAKE_BINARY_DIR} --seed ${PTDECODE_SIM_SEED}
  DEPENDS tracesim sim_capture sim_programs ${SIM_PROGRAM_FILES} make_corpus.py cases.py guests.py simulator.py
  COMMENT "Simulating the test corpus" VERBATIM)
add_custom_target(sim_corpus DEPENDS ${SIM_CORPUS}/cases.txt)

add_custom_target(sim_demo
  COMMAND ${SIM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/make_demo.py --build ${CMAKE_BINARY_DIR} ${SIM_ROOT}/testdata/demo
  COMMENT "Rewriting testdata/demo" VERBATIM)
add_dependencies(sim_demo sim_tools)

# Linking the library also has the corpus built.
add_dependencies(sim_truth sim_corpus)
