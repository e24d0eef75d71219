find_package(GTest CONFIG REQUIRED)

# Tests spend their time in the library and in kernels, and compile several times faster unoptimized.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

plait_glob(sources support/*.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
if(sources)
  add_library(plait_test_support STATIC ${sources})
  target_link_libraries(plait_test_support PUBLIC plait_frontend GTest::gmock)
else()
  add_library(plait_test_support INTERFACE)
  target_link_libraries(plait_test_support INTERFACE plait_frontend)
endif()

# A suite is a folder, and gives the program NAME_tests. The other arguments are what it links.
function(plait_add_suite name)
  plait_glob(sources ${name}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

plait_add_suite(ir plait_ir)
plait_add_suite(codegen plait_runtime)
plait_add_suite(runtime plait_runtime)
plait_add_suite(passes plait_test_support)
plait_add_suite(frontend plait_test_support)
plait_add_suite(random plait_test_support)
