# Puts the package together in the build folder's python/, from where it can be imported.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_path(PYBIND11_INCLUDE_DIR pybind11/pybind11.h REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/ptdecode)
Python3_add_library(ptdecode_python MODULE WITH_SOABI core.cpp call_readers.cpp raw_decoder.cpp sample_reader.cpp)
target_include_directories(ptdecode_python SYSTEM PRIVATE ${PYBIND11_INCLUDE_DIR})
target_link_libraries(ptdecode_python PRIVATE ptdecode_bindings_headers ptdecode_front)
target_link_options(ptdecode_python PRIVATE LINKER:--exclude-libs,ALL)  # another ptdecode may be in the process
set_target_properties(ptdecode_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ON)

file(GLOB files CONFIGURE_DEPENDS ptdecode/*.*)
file(MAKE_DIRECTORY ${package})
foreach(file ${files})
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
