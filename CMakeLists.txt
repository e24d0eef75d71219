cmake_minimum_required(VERSION 3.22)
project(
  plait
  VERSION 0.2.0
  DESCRIPTION "A lazy tensor engine with a JIT kernel fuser"
  LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

option(PLAIT_BUILD_TESTS "Build the tests (needs GoogleTest)" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUILD_BENCHMARKS "Build the benchmarks (needs Google Benchmark)" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUILD_PYTHON "Build the Python module (needs nanobind)" OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/compiler.cmake)
include(cmake/embed_page.cmake)
include(cmake/runner.cmake)
include(cmake/unity.cmake)

# Sets `result` to the files that match any of the patterns, in or below the folder that each names.
function(plait_glob result)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Sets `result` to the targets that are defined in or below `folder`.
function(plait_list_targets result folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    plait_list_targets(below ${child})
    list(APPEND targets ${below})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

# The shared library. It has no sources of its own: it takes the objects of every layer.
add_library(plait SHARED)
add_library(plait::plait ALIAS plait)
target_include_directories(plait INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/frontend/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(plait INTERFACE cxx_std_20)
target_link_libraries(plait PRIVATE ${PLAIT_ABSEIL} ${PLAIT_LLVM} ${PLAIT_FILE_LIBRARIES} Threads::Threads
                                    ${CMAKE_DL_LIBS})
target_link_options(plait PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plait.map
                    LINKER:-Bsymbolic-functions LINKER:--as-needed)
# The disk cache tells builds apart by their ids. Workers and exit handlers outlive a dlclose, so the code must.
target_link_options(plait PRIVATE LINKER:--build-id LINKER:-z,nodelete)
if(NOT PLAIT_SANITIZE) # Clang leaves a sanitizer's runtime for the program to link.
  target_link_options(plait PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(
  plait
  PROPERTIES LINKER_LANGUAGE CXX
             LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/plait.map
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             INSTALL_RPATH_USE_LINK_PATH ON)

# A layer is a folder. It is also an archive, so that tests can reach what the shared library hides.
function(plait_add_layer name)
  plait_glob(sources ${name}/*.cc ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/runner/export/") # Only exports run these. See plait_embed_runner.
  add_library(plait_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(plait_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(plait_${name} PUBLIC ${ARGN})
  target_compile_options(plait_${name} PRIVATE ${PLAIT_LIBRARY_FLAGS})
  target_sources(plait PRIVATE $<TARGET_OBJECTS:plait_${name}>)
  add_dependencies(plait plait_${name})
endfunction()

add_library(plait_headers INTERFACE)
target_include_directories(plait_headers INTERFACE frontend/include)

plait_add_layer(runner)
plait_add_layer(ir ${PLAIT_ABSEIL})
plait_add_layer(passes plait_ir)
plait_add_layer(codegen plait_ir plait_runner ${PLAIT_LLVM})
plait_embed_runner(plait_codegen)
plait_add_layer(runtime plait_passes plait_codegen Threads::Threads ${CMAKE_DL_LIBS})
plait_embed_page(plait_runtime)
plait_add_layer(frontend plait_runtime plait_headers ${PLAIT_FILE_LIBRARIES})
set_source_files_properties(frontend/version.cc PROPERTIES COMPILE_DEFINITIONS PLAIT_VERSION="${PROJECT_VERSION}")

if(PLAIT_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(cmake/onnx.cmake)
include(cmake/install.cmake)

# The project's own programs link this, to stay out of the user's cache however they are started.
if(PROJECT_IS_TOP_LEVEL OR PLAIT_BUILD_BENCHMARKS OR PLAIT_BUILD_TESTS)
  add_library(plait_no_disk_cache OBJECT EXCLUDE_FROM_ALL tools/no_disk_cache.cc)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  include(cmake/packages.cmake)
  add_subdirectory(tools)
endif()
if(PLAIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(PLAIT_BUILD_EXAMPLES OR PLAIT_BUILD_BENCHMARKS OR PLAIT_BUILD_TESTS)
  add_subdirectory(examples/models/networks)
  add_subdirectory(examples/training/gpt)
endif()
if(PLAIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PLAIT_BUILD_BENCHMARKS OR PLAIT_BUILD_TESTS)
  add_subdirectory(bench)
endif()
if(PLAIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

plait_list_targets(targets ${PROJECT_SOURCE_DIR})
foreach(target ${targets})
  plait_batch_target(${target})
endforeach()
