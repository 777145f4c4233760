# What `cmake --install` and the .deb hold. An installation can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS ptdecode)
install(TARGETS ptdecode_shared EXPORT ptdecode INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ptdecode)
write_basic_package_version_file(ptdecode-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ptdecode NAMESPACE ptdecode:: FILE ptdecode-config.cmake DESTINATION ${cmake_folder})
install(FILES ${PROJECT_BINARY_DIR}/ptdecode-config-version.cmake DESTINATION ${cmake_folder})

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH prefix_to_headers ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ptdecode.pc.in ptdecode.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ptdecode.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/ptdecode ${CMAKE_INSTALL_FULL_BINDIR}/ptdecode)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
file(CREATE_LINK ${program} ${PROJECT_BINARY_DIR}/libexec/perf SYMBOLIC)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/ptdecode)

install(FILES ${PROJECT_BINARY_DIR}/ptdecode.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tools/manual/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME ptdecode)
install(FILES tools/manual/completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _ptdecode)
install(FILES tools/manual/completion.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d
  RENAME ptdecode.fish)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The ptdecode authors")
  set(CPACK_PACKAGE_DESCRIPTION "The ptdecode command, and its library for C++ and C.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libopencsd1)  # loaded when needed, but some traces do not decode without it
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libarchive13, libcapstone4, libdebuginfod1, libsqlite3-0")  # loaded when needed
  include(CPack)
endif()
