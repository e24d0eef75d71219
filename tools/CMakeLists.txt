plait_glob(sources accuracy/*.cc)
add_executable(plait_accuracy EXCLUDE_FROM_ALL ${sources})
target_include_directories(plait_accuracy PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_accuracy PRIVATE plait::plait plait_no_disk_cache Threads::Threads m ${CMAKE_DL_LIBS})

# tools/fuzz builds this, in a folder where everything is compiled for libFuzzer.
add_executable(plait_fuzz_graph_file EXCLUDE_FROM_ALL fuzzing/graph_file.cc)
target_link_libraries(plait_fuzz_graph_file PRIVATE plait_ir)
target_link_options(plait_fuzz_graph_file PRIVATE -fsanitize=fuzzer)
