# One program exports the function while the project builds. The other is C, and links only what that wrote.
add_executable(plait_export_spectrogram export.cc)
target_link_libraries(plait_export_spectrogram PRIVATE plait::plait)

set(exported ${CMAKE_CURRENT_BINARY_DIR}/exported)
add_custom_command(
  OUTPUT ${exported}/spectrogram.h ${exported}/libspectrogram.a
  COMMAND plait_export_spectrogram ${exported}
  DEPENDS plait_export_spectrogram)
add_custom_target(plait_spectrogram_library DEPENDS ${exported}/libspectrogram.a)

add_executable(plait_spectrogram main.c)
add_dependencies(plait_spectrogram plait_spectrogram_library)
target_include_directories(plait_spectrogram PRIVATE ${exported})
target_link_libraries(plait_spectrogram PRIVATE ${exported}/libspectrogram.a m)
set_target_properties(plait_spectrogram PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
