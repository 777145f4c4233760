# Makes each folder a target that sees only its own headers and those of the layers below it.

add_library(ptdecode_public_headers INTERFACE)
target_include_directories(ptdecode_public_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)

# Makes the target ptdecode_NAME_headers, through which just the paths that follow NAME can be included.
# The root of the tree is on no include path, so an include that points the wrong way does not compile.
function(ptdecode_header_view name)
  set(view ${PROJECT_BINARY_DIR}/views/${name})
  foreach(path ${ARGN})
    get_filename_component(folder ${view}/${path} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    file(RELATIVE_PATH target ${folder} ${PROJECT_SOURCE_DIR}/${path})
    file(CREATE_LINK ${target} ${view}/${path} SYMBOLIC)
  endforeach()
  add_library(ptdecode_${name}_headers INTERFACE)
  target_include_directories(ptdecode_${name}_headers INTERFACE ${view})
endfunction()

# Compiles the target's sources of one folder together, which takes a third of the time. So no two files of a folder may
# use one name for two things, even in unnamed namespaces. The standard library's headers are compiled just once.
function(ptdecode_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${target} PRIVATE <fmt/format.h> <algorithm> <array> <atomic> <charconv> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <optional> <set> <span> <string> <unordered_map> <vector>)
endfunction()

# Makes the static library ptdecode_NAME of all sources below the folder NAME. It links to what follows NAME.
function(ptdecode_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ptdecode_${name} STATIC ${sources})
  ptdecode_header_view(${name} ${name})
  target_link_libraries(ptdecode_${name} PUBLIC ptdecode_${name}_headers ${ARGN})
  ptdecode_compile_by_folder(ptdecode_${name})
endfunction()
