pkg_check_modules(SESSION_LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw libzstd zlib)
find_library(IBERTY_LIBRARY NAMES iberty_pic iberty REQUIRED)

ptdecode_layer(session ptdecode_auxtrace PkgConfig::SESSION_LIBRARIES
  ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})

# libarchive itself is loaded only for a bundle.
find_path(ARCHIVE_INCLUDE_DIR archive.h REQUIRED)
target_include_directories(ptdecode_session SYSTEM PRIVATE ${ARCHIVE_INCLUDE_DIR})

find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
target_include_directories(ptdecode_session SYSTEM PUBLIC ${UTF8CPP_INCLUDE_DIR})
