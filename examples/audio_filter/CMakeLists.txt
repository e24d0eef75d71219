# One program exports the filter while the project builds. The other is C, and links only what that wrote.
add_executable(plait_export_audio_filter export.cc)
target_link_libraries(plait_export_audio_filter PRIVATE plait::plait)

set(exported ${CMAKE_CURRENT_BINARY_DIR}/exported)
add_custom_command(
  OUTPUT ${exported}/audio_filter.h ${exported}/libaudio_filter.a
  COMMAND plait_export_audio_filter ${exported}
  DEPENDS plait_export_audio_filter)
add_custom_target(plait_audio_filter_library DEPENDS ${exported}/libaudio_filter.a)

add_executable(plait_audio_filter main.c)
add_dependencies(plait_audio_filter plait_audio_filter_library)
target_include_directories(plait_audio_filter PRIVATE ${exported})
target_link_libraries(plait_audio_filter PRIVATE ${exported}/libaudio_filter.a m)
set_target_properties(plait_audio_filter PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
