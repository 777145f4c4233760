find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(OPENCSD_INCLUDE_DIR opencsd/c_api/opencsd_c_api.h REQUIRED)  # the library is loaded when it is needed

ptdecode_layer(decoder ptdecode_public_headers ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS} fmt::fmt Threads::Threads)
target_include_directories(ptdecode_decoder SYSTEM PRIVATE ${OPENCSD_INCLUDE_DIR})
