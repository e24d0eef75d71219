# The headers for other libraries' arrays. A library that is missing is left out, unless PLAIT_REQUIRE_ARRAYS is on.

function(plait_add_arrays_test name is_found library)
  if(NOT is_found)
    if(PLAIT_REQUIRE_ARRAYS)
      message(FATAL_ERROR "${name} is missing, and its test is required")
    endif()
    message(NOTICE "${name} is missing, so the test of plait/${name}.h is left out")
    return()
  endif()
  add_executable(${name}_tests ${name}_test.cc)
  target_link_libraries(${name}_tests PRIVATE plait_expectations plait_no_disk_cache ${library} GTest::gtest_main)
  add_test(NAME other_arrays.${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

add_library(plait_expectations STATIC ../frontend/expectations.cc)
target_link_libraries(plait_expectations PUBLIC plait_frontend GTest::gtest)

find_package(Eigen3 3.4 QUIET NO_MODULE)
plait_add_arrays_test(eigen "${Eigen3_FOUND}" Eigen3::Eigen)

# Debian describes OpenCV to CMake only in the package that brings all of its modules.
find_path(OPENCV_INCLUDE_DIR opencv2/core.hpp PATH_SUFFIXES opencv4)
find_library(OPENCV_CORE_LIBRARY opencv_core)
add_library(plait_opencv INTERFACE)
target_include_directories(plait_opencv SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})
target_link_libraries(plait_opencv INTERFACE ${OPENCV_CORE_LIBRARY})
plait_add_arrays_test(opencv "${OPENCV_CORE_LIBRARY}" plait_opencv)

find_package(mdspan QUIET)
plait_add_arrays_test(mdspan "${mdspan_FOUND}" std::mdspan)
