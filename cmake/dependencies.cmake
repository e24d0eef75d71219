# What the library links. None of it appears in the public headers.

# The version is exact, because a distribution's default LLVM may be too old.
set(PLAIT_LLVM_VERSION 19 CACHE STRING "The major version of LLVM to build with: 19 to 22")
if(PLAIT_LLVM_VERSION LESS 19)
  message(FATAL_ERROR "plait needs LLVM 19 or later, and PLAIT_LLVM_VERSION is ${PLAIT_LLVM_VERSION}.")
endif()
find_package(LLVM ${PLAIT_LLVM_VERSION}.1 CONFIG QUIET HINTS /usr/lib/llvm-${PLAIT_LLVM_VERSION})
if(NOT LLVM_FOUND)
  message(FATAL_ERROR "LLVM ${PLAIT_LLVM_VERSION} was not found. On Debian or Ubuntu, run tools/setup. "
                      "Elsewhere, set LLVM_DIR to its lib/cmake/llvm, and PLAIT_LLVM_VERSION to its version.")
endif()
message(STATUS "plait: LLVM ${LLVM_PACKAGE_VERSION} in ${LLVM_INSTALL_PREFIX}")

# It compiles the runner of exports to bitcode, which this LLVM must be able to read.
find_program(PLAIT_CLANG NAMES clang clang-${PLAIT_LLVM_VERSION} PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH
             DOC "A Clang of the same version as LLVM")
find_program(PLAIT_CLANG clang-${PLAIT_LLVM_VERSION})
if(NOT PLAIT_CLANG)
  message(FATAL_ERROR "Clang ${PLAIT_LLVM_VERSION} was not found beside LLVM. On Debian or Ubuntu, run tools/setup. "
                      "Elsewhere, set PLAIT_CLANG to it. The library itself may be built with another compiler.")
endif()

add_library(plait_llvm INTERFACE IMPORTED)
target_include_directories(plait_llvm INTERFACE ${LLVM_INCLUDE_DIRS})
option(PLAIT_STATIC_LLVM "Link LLVM into the library, which then runs without it" OFF)
if(TARGET LLVM AND NOT PLAIT_STATIC_LLVM)
  # The file itself. A link to it may belong to the -dev package, and a .deb would then not depend on LLVM.
  get_target_property(library LLVM LOCATION)
  file(REAL_PATH ${library} library)
  target_link_libraries(plait_llvm INTERFACE ${library})
else()
  set(back_ends ${LLVM_TARGETS_TO_BUILD})
  list(FILTER back_ends INCLUDE REGEX "^(X86|AArch64)$")
  llvm_map_components_to_libnames(components ${back_ends} bitreader linker object orcjit transformutils)
  target_link_libraries(plait_llvm INTERFACE ${components})
  target_link_options(plait_llvm INTERFACE LINKER:--gc-sections LINKER:--as-needed)
endif()
set(PLAIT_LLVM plait_llvm)

find_package(absl CONFIG REQUIRED)
set(PLAIT_ABSEIL btree cleanup flat_hash_map flat_hash_set function_ref hash inlined_vector int128 node_hash_map
                 span str_format strings synchronization)
list(TRANSFORM PLAIT_ABSEIL PREPEND absl::)

find_package(Threads REQUIRED)

# For files of tensors. libzip's own CMake package demands its command-line tools, so it is found by hand.
find_package(nlohmann_json 3.10 CONFIG REQUIRED)
find_path(PLAIT_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(PLAIT_ZIP_LIBRARY zip REQUIRED)
add_library(plait_zip INTERFACE IMPORTED)
target_include_directories(plait_zip INTERFACE ${PLAIT_ZIP_INCLUDE_DIR})
target_link_libraries(plait_zip INTERFACE ${PLAIT_ZIP_LIBRARY})
set(PLAIT_FILE_LIBRARIES nlohmann_json::nlohmann_json plait_zip)
