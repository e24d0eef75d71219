# The .deb and the tarball that CPack makes, and the notices that go into every kind of package.

option(PLAIT_BUNDLE_LIBRARIES "Install copies of the shared libraries that plait needs (needs patchelf)" OFF)

# The library that loads all the others.
set(outermost plait)
if(TARGET plait_onnx)
  set(outermost plait_onnx)
endif()

# At install time, writes into `destination` the notices of what is compiled into the library. With BUNDLED, also
# those of the shared libraries that it loads. The other arguments are install's.
function(plait_install_notices destination)
  cmake_parse_arguments(PARSE_ARGV 1 notices BUNDLED "" "")
  set(compiled_in ${LLVM_CONFIG} ${absl_CONFIG} ${nlohmann_json_CONFIG})
  install(
    CODE "include([[${PROJECT_SOURCE_DIR}/cmake/bundling.cmake]])
          set(files [[${compiled_in}]])
          if(${notices_BUNDLED})
            plait_append_needed_libraries(files [[$<TARGET_FILE:${outermost}>]])
          endif()
          plait_write_notices(\"\${CMAKE_INSTALL_PREFIX}/${destination}\" \${files})"
          ${notices_UNPARSED_ARGUMENTS})
endfunction()

if(PLAIT_BUNDLE_LIBRARIES)
  set(private_dir ${CMAKE_INSTALL_LIBDIR}/plait)
  file(RELATIVE_PATH from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/plait)
  set_property(TARGET plait ${outermost} PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/plait)
  set(CMAKE_INSTALL_RPATH $ORIGIN/${from_bin}) # for the command
  install(CODE "include([[${PROJECT_SOURCE_DIR}/cmake/bundling.cmake]])
                plait_copy_needed_libraries(\"\${CMAKE_INSTALL_PREFIX}/${private_dir}\" [[$<TARGET_FILE:${outermost}>]])")
  plait_install_notices(${CMAKE_INSTALL_DOCDIR}/notices BUNDLED)
else()
  plait_install_notices(${CMAKE_INSTALL_DOCDIR}/notices)
endif()
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_VENDOR plait)
set(CPACK_PACKAGE_CONTACT "plait's maintainers" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_FILE_NAME plait-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "The C++ library, its headers, its manual and the plait command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0 | liblapack3") # It is loaded at run time.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++ | clang")
include(CPack)
