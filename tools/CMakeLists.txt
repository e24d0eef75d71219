plait_glob(sources accuracy/*.cc)
add_executable(plait_accuracy EXCLUDE_FROM_ALL ${sources})
target_include_directories(plait_accuracy PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_accuracy PRIVATE plait::plait plait_no_disk_cache Threads::Threads m ${CMAKE_DL_LIBS})

# tools/fuzz builds these, in a folder where everything is compiled for libFuzzer.
add_executable(plait_fuzz_graph_file EXCLUDE_FROM_ALL fuzzing/graph_file.cc)
target_link_libraries(plait_fuzz_graph_file PRIVATE plait_ir)
target_link_options(plait_fuzz_graph_file PRIVATE -fsanitize=fuzzer)

plait_glob(sources ../frontend/io/formats/*.cc)
add_library(plait_fuzzed_formats STATIC EXCLUDE_FROM_ALL ${sources} ../ir/check.cc)
target_include_directories(plait_fuzzed_formats PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_fuzzed_formats PUBLIC absl::strings ${PLAIT_FILE_LIBRARIES})
target_compile_options(plait_fuzzed_formats PUBLIC -O0) # Optimizing instrumented code takes longer than a run.
foreach(format npy npz safetensors shard_index gguf)
  add_executable(plait_fuzz_${format} EXCLUDE_FROM_ALL fuzzing/tensor_files.cc)
  target_compile_definitions(plait_fuzz_${format} PRIVATE PLAIT_FUZZ_FORMAT=check_${format})
  target_link_libraries(plait_fuzz_${format} PRIVATE plait_fuzzed_formats)
  target_link_options(plait_fuzz_${format} PRIVATE -fsanitize=fuzzer)
endforeach()

if(TARGET plait_onnx_import)
  add_executable(plait_fuzz_onnx EXCLUDE_FROM_ALL fuzzing/onnx_model.cc)
  target_link_libraries(plait_fuzz_onnx PRIVATE plait_onnx_import plait_frontend plait_no_disk_cache)
  target_link_options(plait_fuzz_onnx PRIVATE -fsanitize=fuzzer)
endif()

# The command takes the layers' archives, since it needs what the shared library hides.
plait_glob(sources plait/*.cc)
add_executable(plait_command ${sources})
target_link_libraries(plait_command PRIVATE $<TARGET_NAME_IF_EXISTS:plait_onnx_import> plait_frontend)
target_link_options(plait_command PRIVATE LINKER:--build-id) # for the disk cache
set_target_properties(plait_command PROPERTIES OUTPUT_NAME plait INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS plait_command)
