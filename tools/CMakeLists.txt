plait_glob(sources accuracy/*.cc)
add_executable(plait_accuracy EXCLUDE_FROM_ALL ${sources})
target_include_directories(plait_accuracy PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_accuracy PRIVATE plait::plait plait_no_disk_cache Threads::Threads m ${CMAKE_DL_LIBS})
