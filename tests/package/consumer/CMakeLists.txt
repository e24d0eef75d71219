# A project outside plait's. It fetches plait if PLAIT_GIT_URL is set, and else finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(PLAIT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(plait GIT_REPOSITORY ${PLAIT_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(plait)
  if(TARGET ir_tests OR TARGET plait_bench OR TARGET plait_demo)
    message(FATAL_ERROR "A fetched plait must not build its tests, benchmarks or examples.")
  endif()
else()
  find_package(plait 0.1 REQUIRED)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE plait::plait)
