# One program exports the pipeline while the project builds. The other is C, and links only what that wrote.
add_executable(plait_export_preprocess export.cc)
target_link_libraries(plait_export_preprocess PRIVATE plait::plait)

set(exported ${CMAKE_CURRENT_BINARY_DIR}/exported)
add_custom_command(
  OUTPUT ${exported}/preprocess.h ${exported}/libpreprocess.a
  COMMAND plait_export_preprocess ${exported}
  DEPENDS plait_export_preprocess)
add_custom_target(plait_preprocess_library DEPENDS ${exported}/libpreprocess.a)

add_executable(plait_preprocess main.c)
add_dependencies(plait_preprocess plait_preprocess_library)
target_include_directories(plait_preprocess PRIVATE ${exported})
target_link_libraries(plait_preprocess PRIVATE ${exported}/libpreprocess.a m)
set_target_properties(plait_preprocess PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
