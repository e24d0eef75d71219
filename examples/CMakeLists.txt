# NAME.cc gives the program plait_NAME.
plait_glob(sources *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(plait_${name} ${source})
  target_link_libraries(plait_${name} PRIVATE plait::plait)
endforeach()
