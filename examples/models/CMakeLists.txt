# The training examples parse their arguments with this too.
add_library(plait_command_line STATIC support/command_line.cc)
target_include_directories(plait_command_line PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_command_line PUBLIC plait_headers)

# plait_generate and plait_classify. They need libraries that plait does not, so they may be left out.
find_package(PkgConfig QUIET)
set(wanted libcurl>=7.84 libcrypto libpcre2-8>=10.40 libutf8proc stb)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(PLAIT_MODEL_LIBRARIES QUIET IMPORTED_TARGET ${wanted})
endif()
if(NOT PLAIT_MODEL_LIBRARIES_FOUND)
  list(JOIN wanted ", " wanted)
  message(WARNING "Skipping plait_generate and plait_classify, for which pkg-config must find ${wanted}. "
                  "On Debian or Ubuntu, tools/setup installs them.")
  return()
endif()

plait_glob(sources support/*.cc)
list(FILTER sources EXCLUDE REGEX "/command_line\\.cc$")
add_library(plait_model_support STATIC ${sources})
target_link_libraries(plait_model_support PUBLIC plait_networks plait_command_line PRIVATE PkgConfig::PLAIT_MODEL_LIBRARIES)

foreach(name generate classify)
  add_executable(plait_${name} ${name}.cc)
  target_link_libraries(plait_${name} PRIVATE plait_model_support plait_networks plait::plait)
  target_link_options(plait_${name} PRIVATE LINKER:--as-needed)
endforeach()
