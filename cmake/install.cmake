# The library, its headers, and descriptions for CMake and pkg-config. The installed tree can be moved.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/plait)

install(TARGETS plait EXPORT plait)
if(TARGET plait_onnx)
  install(TARGETS plait_onnx EXPORT plait)
endif()
install(DIRECTORY frontend/include/plait TYPE INCLUDE)

# There are no public dependencies to find, so the exported targets are the whole package.
install(EXPORT plait NAMESPACE plait:: FILE plaitConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(plaitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plaitConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH includedir_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/plait.pc.in plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
