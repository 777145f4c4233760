find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

ptdecode_layer(analysis ptdecode_session)
target_include_directories(ptdecode_analysis SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# Only check --verify uses libipt, which distributions package for x86 alone.
find_path(IPT_INCLUDE_DIR intel-pt.h)
find_library(IPT_LIBRARY ipt)
if(IPT_INCLUDE_DIR AND IPT_LIBRARY)
  target_include_directories(ptdecode_analysis SYSTEM PRIVATE ${IPT_INCLUDE_DIR})
  target_link_libraries(ptdecode_analysis PUBLIC ${IPT_LIBRARY})
else()
  set_source_files_properties(check/libipt_decoder.cpp check/libipt_verify.cpp PROPERTIES HEADER_FILE_ONLY ON)
  set_source_files_properties(check/verify.cpp PROPERTIES COMPILE_DEFINITIONS PTDECODE_NO_LIBIPT)
endif()
