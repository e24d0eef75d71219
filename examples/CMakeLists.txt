# NAME.cc gives the program plait_NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(plait_${name} ${source})
  target_link_libraries(plait_${name} PRIVATE plait::plait)
endforeach()

add_subdirectory(audio_filter)
add_subdirectory(models)
add_subdirectory(preprocess)
add_subdirectory(spectral_solver)
add_subdirectory(spectrogram)
add_subdirectory(training)
