# The README and the manual: their examples, their links and the reference.

# The other arguments are variables for the test, as NAME=VALUE.
function(plait_add_docs_test name interpreter)
  add_test(NAME docs.${name} COMMAND ${interpreter} ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_property(TEST docs.${name} PROPERTY ENVIRONMENT PLAIT_CACHE=0 ${ARGN})
  set_property(TEST docs.${name} PROPERTY ENVIRONMENT_MODIFICATION
                                          PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tools)
endfunction()

set(all_targets)
if(PROJECT_IS_TOP_LEVEL AND PLAIT_BUILD_BENCHMARKS AND TARGET plait_model_support)
  plait_list_targets(targets ${PROJECT_SOURCE_DIR})
  list(JOIN targets " " targets)
  set(all_targets "PLAIT_TARGETS=${targets}")
endif()

plait_add_docs_test(pages Python3::Interpreter)
plait_add_docs_test(shell Python3::Interpreter ${all_targets})
if(TARGET plait_onnx)
  plait_add_docs_test(reference Python3::Interpreter PLAIT_LIBRARY=$<TARGET_FILE:plait>
                      PLAIT_ONNX_LIBRARY=$<TARGET_FILE:plait_onnx>)
endif()
if(PLAIT_BUILD_PYTHON)
  plait_add_docs_test(python ${Python_EXECUTABLE} PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

# The rest link unsanitized programs, run kernels on the fake driver, or need the command.
if(PLAIT_SANITIZE OR NOT TARGET plait_command)
  return()
endif()

plait_glob(pages ${PROJECT_SOURCE_DIR}/docs/*.md)
# The program plait_doc_NAME, from NAME.cc.in and the manual's blocks.
function(plait_add_fragments name)
  add_custom_command(
    OUTPUT ${name}.cc
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/fill.py ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cc.in ${name}.cc
    DEPENDS ${name}.cc.in fill.py pages.py ${PROJECT_SOURCE_DIR}/README.md ${pages}
    VERBATIM)
  add_executable(plait_doc_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
endfunction()

if(TARGET eigen_tests AND TARGET opencv_tests)
  find_package(Eigen3 NO_MODULE REQUIRED)
  plait_add_fragments(other_arrays)
  target_link_libraries(plait_doc_other_arrays PRIVATE plait::plait plait_no_disk_cache Eigen3::Eigen plait_opencv)
  add_test(NAME docs.other_arrays COMMAND plait_doc_other_arrays)
endif()

if(TARGET plait_onnx)
  plait_add_fragments(onnx)
  target_link_libraries(plait_doc_onnx PRIVATE plait::onnx plait_no_disk_cache)
  target_include_directories(plait_doc_onnx PRIVATE ${PROJECT_SOURCE_DIR})
  add_test(NAME docs.onnx COMMAND plait_doc_onnx)
endif()

plait_add_fragments(examples)
target_link_libraries(plait_doc_examples PRIVATE plait::plait plait_fake_cuda plait_no_disk_cache)
target_include_directories(plait_doc_examples PRIVATE ${PROJECT_SOURCE_DIR})

set(programs PLAIT_DOC_EXAMPLES=$<TARGET_FILE:plait_doc_examples> PLAIT_COMMAND=$<TARGET_FILE:plait_command>)
plait_add_docs_test(cpp Python3::Interpreter ${programs})
plait_add_docs_test(c Python3::Interpreter ${programs})
if(PLAIT_BUILD_PYTHON) # Its Python can write an ONNX model.
  plait_add_docs_test(command ${Python_EXECUTABLE} ${programs})
endif()
plait_add_docs_test(linking Python3::Interpreter PLAIT_BUILD=${PROJECT_BINARY_DIR} PLAIT_CMAKE=${CMAKE_COMMAND}
                    CXX=${CMAKE_CXX_COMPILER})
set_property(TEST docs.cpp APPEND PROPERTY ENVIRONMENT_MODIFICATION ${on_fake_cuda})
