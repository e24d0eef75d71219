plait_glob(sources accuracy/*.cc)
add_executable(plait_accuracy EXCLUDE_FROM_ALL ${sources})
target_include_directories(plait_accuracy PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_accuracy PRIVATE plait::plait plait_no_disk_cache Threads::Threads m ${CMAKE_DL_LIBS})

# tools/fuzz builds this, in a folder where everything is compiled for libFuzzer.
add_executable(plait_fuzz_graph_file EXCLUDE_FROM_ALL fuzzing/graph_file.cc)
target_link_libraries(plait_fuzz_graph_file PRIVATE plait_ir)
target_link_options(plait_fuzz_graph_file PRIVATE -fsanitize=fuzzer)

# The command takes the layers' archives, since it needs what the shared library hides.
plait_glob(sources plait/*.cc)
add_executable(plait_command ${sources})
target_link_libraries(plait_command PRIVATE plait_frontend)
target_link_options(plait_command PRIVATE LINKER:--build-id) # for the disk cache
set_source_files_properties(plait/main.cc PROPERTIES COMPILE_DEFINITIONS PLAIT_VERSION="${PROJECT_VERSION}")
set_target_properties(plait_command PROPERTIES OUTPUT_NAME plait INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS plait_command)
