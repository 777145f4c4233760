find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(OPENCSD_LIBRARY opencsd REQUIRED)
find_library(OPENCSD_C_LIBRARY opencsd_c_api REQUIRED)

ptdecode_layer(decoder ptdecode_public_headers ${ZYDIS_LIBRARY} ${OPENCSD_C_LIBRARY} ${OPENCSD_LIBRARY} fmt::fmt Threads::Threads)
