find_package(GTest CONFIG REQUIRED)

# Tests spend their time in the library and in kernels, and compile several times faster unoptimized.
add_compile_options(-O0)
# They also call ops only to see them throw, or to count what they cost.
add_compile_options(-Wno-unused-result)

# Each test program takes in the whole library, which mold links several times faster than the usual linker.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold PLAIT_HAS_MOLD)
if(PLAIT_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_library(plait_two_threads OBJECT two_threads.cc)
add_library(plait_fixed_seed OBJECT fixed_seed.cc)
target_link_libraries(plait_fixed_seed PRIVATE plait_frontend)

plait_glob(sources support/*.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
add_library(plait_test_support STATIC ${sources})
target_link_libraries(plait_test_support PUBLIC plait_frontend GTest::gmock INTERFACE $<TARGET_OBJECTS:plait_fixed_seed>)

# A suite is a folder, and gives the program NAME_tests. The other arguments are what it links.
function(plait_add_suite name)
  plait_glob(sources ${name}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} plait_no_disk_cache plait_two_threads GTest::gmock
                                              GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

# These loop over the elements of large tensors.
set_source_files_properties(support/random_tensor.cc random/bits.cc PROPERTIES COMPILE_OPTIONS -O2)
plait_add_suite(ir plait_ir)
plait_add_suite(codegen plait_test_support)
plait_add_suite(runtime plait_runtime)
target_link_options(runtime_tests PRIVATE LINKER:--build-id)
plait_add_suite(passes plait_test_support)
plait_add_suite(frontend plait_test_support)
# Under a sanitizer these take as long as the rest, so they get a core of their own.
add_test(NAME frontend.backlog COMMAND frontend_tests --gtest_brief=1 --gtest_filter=Backlog.*)
set_tests_properties(frontend PROPERTIES ENVIRONMENT GTEST_FILTER=-Backlog.*)
add_test(NAME frontend.discarded COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
         -I${PROJECT_SOURCE_DIR}/frontend/include ${CMAKE_CURRENT_SOURCE_DIR}/frontend/discarded.cpp)
set_tests_properties(frontend.discarded PROPERTIES PASS_REGULAR_EXPRESSION
                     ":5:[0-9]+: warning.*:6:[0-9]+: warning.*:7:[0-9]+: warning" FAIL_REGULAR_EXPRESSION "cpp:8:")
add_test(NAME frontend.assigned_view COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
         -I${PROJECT_SOURCE_DIR}/frontend/include ${CMAKE_CURRENT_SOURCE_DIR}/frontend/assigned_view.cpp)
set_tests_properties(frontend.assigned_view PROPERTIES PASS_REGULAR_EXPRESSION
                     "write x\\.set\\(i, y\\).*write x\\.set\\(i, x\\[i\\] \\+ y\\)")
plait_add_suite(contractions plait_test_support)
target_sources(contractions_tests PRIVATE frontend/expectations.cc)
plait_add_suite(gradients plait_test_support)
target_sources(gradients_tests PRIVATE frontend/expectations.cc)
plait_add_suite(training plait_test_support)
target_sources(training_tests PRIVATE frontend/expectations.cc)
plait_add_suite(inspect plait_test_support)
plait_add_suite(function plait_test_support)
plait_add_suite(process plait_frontend)
plait_add_suite(steps plait_test_support)
plait_glob(sources ${PROJECT_SOURCE_DIR}/runner/export/*.c) # for the compiler's warnings and the sanitizers
target_sources(steps_tests PRIVATE ${sources})
set_tests_properties(steps PROPERTIES ENVIRONMENT GTEST_FILTER=-Cuda*)
if(NOT PLAIT_SANITIZE)
  add_subdirectory(other_arrays)
endif()

# What makes and checks random programs loops over elements, so it is optimized. The sanitizers run few programs.
plait_glob(sources random/*.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
add_library(plait_random_programs OBJECT ${sources})
target_link_libraries(plait_random_programs PUBLIC plait_test_support)
if(NOT PLAIT_SANITIZE)
  target_compile_options(plait_random_programs PRIVATE -O1)
endif()
plait_add_suite(random plait_random_programs)
get_property(suite TARGET random_tests PROPERTY SOURCES)
list(REMOVE_ITEM suite ${sources})
set_property(TARGET random_tests PROPERTY SOURCES ${suite})
target_sources(random_tests PRIVATE export/c_programs.cc)
set_tests_properties(random PROPERTIES ENVIRONMENT GTEST_FILTER=-CudaPrograms.*)

# For tools/compare-kernels.
add_executable(plait_corpus corpus/main.cc models/tiny.cc export/c_programs.cc)
target_link_libraries(plait_corpus PRIVATE plait_random_programs plait_workloads plait_networks plait_gpt_model
                                           plait_test_support plait_no_disk_cache)

plait_add_suite(workloads plait_workloads plait_networks plait_test_support)
set_tests_properties(workloads PROPERTIES ENVIRONMENT GTEST_FILTER=-Ptxas*)
plait_add_suite(text plait_test_support)
target_compile_definitions(text_tests PRIVATE PLAIT_GRAPH_FILES="${CMAKE_CURRENT_SOURCE_DIR}/text/files")
plait_add_suite(linalg plait_test_support)
target_sources(linalg_tests PRIVATE export/c_programs.cc)
plait_add_suite(export plait_test_support)
set_tests_properties(export PROPERTIES ENVIRONMENT GTEST_FILTER=-CudaExport*)

plait_add_suite(models plait_networks plait_gpt_model plait_frontend)
if(TARGET plait_model_support)
  plait_add_suite(model_support plait_model_support plait_networks plait_frontend)
endif()

# A libcuda.so.1 that runs kernels on the host, in a folder of its own so that nothing finds it by accident.
# It is cuBLASLt too.
plait_glob(sources fake_cuda/*.cc)
add_library(plait_fake_cuda SHARED ${sources})
target_link_libraries(plait_fake_cuda PRIVATE plait_ir ${CMAKE_DL_LIBS})
target_compile_options(plait_fake_cuda PRIVATE -O1)
target_compile_definitions(plait_fake_cuda PRIVATE PLAIT_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                   PLAIT_SHIM_PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/fake_cuda/prelude.h")
set_target_properties(plait_fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake_cuda)
add_custom_command(TARGET plait_fake_cuda POST_BUILD WORKING_DIRECTORY $<TARGET_FILE_DIR:plait_fake_cuda>
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 libcublasLt.so.13)
set(on_fake_cuda LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:plait_fake_cuda>
                 PLAIT_NVRTC=set:$<TARGET_FILE:plait_fake_cuda>)

set(PLAIT_CUTE_PACKAGES "" CACHE PATH "Python's site-packages with CuTe and CUDA's headers, for a test of the fake driver")
if(PLAIT_CUTE_PACKAGES)
  plait_add_suite(cute)
  target_include_directories(cute_tests PRIVATE ${PROJECT_SOURCE_DIR})
  foreach(folder cutlass_library/source/include nvidia/cu13/include nvidia/cu13/include/cccl)
    target_include_directories(cute_tests SYSTEM PRIVATE ${PLAIT_CUTE_PACKAGES}/${folder})
  endforeach()
endif()

plait_add_suite(cuda_driver plait_test_support plait_fake_cuda)
set(fake_cuda_tests cuda_driver)
if(NOT PLAIT_SANITIZE) # The sanitizers cannot follow the fibers of a block.
  plait_add_suite(cuda plait_networks plait_test_support) # tools/gpu-check runs this program on a real device.
  target_sources(cuda_tests PRIVATE models/tiny.cc models/reference.cc)
  add_dependencies(cuda_tests plait_fake_cuda)
  if(TARGET plait_onnx_import)
    target_link_libraries(cuda_tests PRIVATE plait_onnx_import plait_frontend)
  endif()
  add_test(NAME cuda.spills COMMAND workloads_tests --gtest_brief=1 --gtest_filter=Ptxas*)
  add_test(NAME cuda.random COMMAND random_tests --gtest_filter=CudaPrograms.*)
  add_dependencies(export_tests plait_fake_cuda)
  add_test(NAME cuda.export COMMAND export_tests --gtest_brief=1 --gtest_filter=CudaExport*)
  add_dependencies(steps_tests plait_fake_cuda)
  add_test(NAME cuda.steps COMMAND steps_tests --gtest_brief=1 --gtest_filter=Cuda*)
  list(APPEND fake_cuda_tests cuda cuda.random cuda.export cuda.steps)
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME tools.checks COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/checks_test.py)
set_tests_properties(tools.checks PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools)
add_test(NAME tools.unity COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/unity_test.py)
set_tests_properties(tools.unity PROPERTIES ENVIRONMENT "PLAIT_CMAKE=${CMAKE_COMMAND};CXX=${CMAKE_CXX_COMPILER}")
add_test(NAME tools.gpu_check COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/gpu_check_test.py)
if(TARGET plait_contender AND NOT PLAIT_SANITIZE)
  add_test(NAME tools.wheels COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/wheels_test.py)
  set_property(
    TEST tools.wheels
    PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench:${PROJECT_BINARY_DIR}/python
             PLAIT_FAKE_CUDA=$<TARGET_FILE:plait_fake_cuda> PLAIT_CONTENDER=$<TARGET_FILE:plait_contender>)
  if(PLAIT_BUILD_PYTHON)
    set_property(TEST tools.wheels APPEND PROPERTY ENVIRONMENT PLAIT_PYTHON=${Python_EXECUTABLE})
  endif()
endif()

# Whole lives of a program, which has the disk cache that its test gives it.
add_executable(plait_guest guest/main.cc)
target_link_libraries(plait_guest PRIVATE plait::plait Threads::Threads)
add_test(NAME guest COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/guest/guest_test.py)
set_tests_properties(guest PROPERTIES ENVIRONMENT PLAIT_GUEST=$<TARGET_FILE:plait_guest>)

add_executable(plait_pages page/main.cc)
target_link_libraries(plait_pages PRIVATE plait::plait plait_no_disk_cache)
add_test(NAME page COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/page/page_test.py)
set_tests_properties(page PROPERTIES ENVIRONMENT PLAIT_PAGES=$<TARGET_FILE:plait_pages> SKIP_RETURN_CODE 77)

if(PLAIT_BUILD_EXAMPLES)
  add_test(NAME examples.audio_filter COMMAND Python3::Interpreter
                                              ${CMAKE_CURRENT_SOURCE_DIR}/examples/audio_filter_test.py)
  set_tests_properties(examples.audio_filter PROPERTIES ENVIRONMENT
                       PLAIT_AUDIO_FILTER=$<TARGET_FILE:plait_audio_filter>)
  add_test(NAME examples.demo COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/demo_test.py)
  set_tests_properties(examples.demo PROPERTIES ENVIRONMENT PLAIT_DEMO=$<TARGET_FILE:plait_demo>)
  add_test(NAME examples.gpt COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/gpt_test.py)
  set_tests_properties(examples.gpt PROPERTIES ENVIRONMENT PLAIT_GPT=$<TARGET_FILE:plait_gpt>)
  add_test(NAME examples.preprocess COMMAND Python3::Interpreter
                                            ${CMAKE_CURRENT_SOURCE_DIR}/examples/preprocess_test.py)
  set_tests_properties(examples.preprocess PROPERTIES ENVIRONMENT PLAIT_PREPROCESS=$<TARGET_FILE:plait_preprocess>)
  add_test(NAME examples.spectral_solver COMMAND Python3::Interpreter
                                                 ${CMAKE_CURRENT_SOURCE_DIR}/examples/spectral_solver_test.py)
  set_tests_properties(examples.spectral_solver PROPERTIES ENVIRONMENT
                       PLAIT_SPECTRAL_SOLVER=$<TARGET_FILE:plait_spectral_solver>)
  add_test(NAME examples.spectrogram COMMAND Python3::Interpreter
                                             ${CMAKE_CURRENT_SOURCE_DIR}/examples/spectrogram_test.py)
  set_tests_properties(examples.spectrogram PROPERTIES ENVIRONMENT PLAIT_SPECTROGRAM=$<TARGET_FILE:plait_spectrogram>)
  add_test(NAME examples.training COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/training_test.py)
  set_tests_properties(examples.training PROPERTIES ENVIRONMENT
                       "PLAIT_DIGITS=$<TARGET_FILE:plait_digits>;PLAIT_GREEKS=$<TARGET_FILE:plait_greeks>")
endif()

if(TARGET plait_generate)
  add_test(NAME examples.models COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/models_test.py)
  set_tests_properties(examples.models PROPERTIES ENVIRONMENT
                       "PLAIT_GENERATE=$<TARGET_FILE:plait_generate>;PLAIT_CLASSIFY=$<TARGET_FILE:plait_classify>")
endif()

if(TARGET plait_command)
  add_test(NAME command COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/command/command_test.py)
  set_tests_properties(command PROPERTIES ENVIRONMENT PLAIT_COMMAND=$<TARGET_FILE:plait_command>)
endif()

if(PLAIT_BUILD_PYTHON)
  plait_glob(python_tests python/*_test.py)
  foreach(file ${python_tests})
    string(REGEX REPLACE ".*/(.*)_test.py" "\\1" part ${file})
    add_test(NAME python.${part} COMMAND ${Python_EXECUTABLE} -m pytest ${file})
    set_tests_properties(python.${part} PROPERTIES ENVIRONMENT
                         "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PLAIT_LIBRARY=$<TARGET_FILE:plait>;CXX=${CMAKE_CXX_COMPILER}")
  endforeach()
  if(TARGET plait_command)
    set_property(TEST python.onnx_command APPEND PROPERTY ENVIRONMENT PLAIT_COMMAND=$<TARGET_FILE:plait_command>)
  endif()
  add_test(NAME tools.comparison COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/tools/comparison_test.py)
  set_tests_properties(tools.comparison PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench)
endif()

add_executable(plait_consumer package/consumer/main.cc)
target_link_libraries(plait_consumer PRIVATE plait::plait plait_no_disk_cache)
add_test(NAME package.build_tree COMMAND plait_consumer)

if(NOT PLAIT_SANITIZE) # A sanitized library links only into sanitized programs.
  set(options -G ${CMAKE_GENERATOR})
  foreach(name CMAKE_BUILD_TYPE CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS LLVM_DIR absl_DIR PLAIT_LLVM_VERSION
               PLAIT_CLANG PLAIT_WERROR)
    list(APPEND options -D${name}=${${name}})
  endforeach()
  foreach(name exports headers find_package pkg_config fetch_content)
    add_test(NAME package.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/test ${name} ${PROJECT_BINARY_DIR}
                                          ${options})
    set_tests_properties(package.${name} PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
  endforeach()
endif()

# For the programs that do not link plait_no_disk_cache and plait_two_threads.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT_MODIFICATION "PLAIT_CACHE=set:0;PLAIT_THREADS=set:2")
set_property(TEST ${fake_cuda_tests} APPEND PROPERTY ENVIRONMENT_MODIFICATION ${on_fake_cuda})

# CTest starts the costliest tests first, so that no core is left waiting for one at the end.
foreach(test ${tests})
  if(test MATCHES "^(cuda|random)($|\\.)")
    set_tests_properties(${test} PROPERTIES COST 100)
  elseif(test MATCHES "^(codegen|frontend.*|contractions|gradients|export|page|python\\..*)$")
    set_tests_properties(${test} PROPERTIES COST 30)
  endif()
endforeach()

add_subdirectory(docs) # Last, since it checks the names of all other targets.
