# The tests share the workloads. Each program links plait itself, after this.
add_library(plait_workloads STATIC workloads.cc workloads/contractions.cc workloads/fusion.cc workloads/libraries.cc
                                   workloads/varied.cc programs.cc programs/dynamics.cc programs/grids.cc
                                   programs/images.cc programs/signals.cc programs/statistics.cc)
target_include_directories(plait_workloads PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_workloads PUBLIC plait_headers)

if(PLAIT_BUILD_BENCHMARKS)
  find_package(benchmark CONFIG REQUIRED)
  # Benchmarks run in this order. That of exports is last, because it sets the number of threads.
  add_executable(plait_bench calling_bench.cc fusion_bench.cc plain_loops_bench.cc planning_bench.cc
                             recording_bench.cc scaling_bench.cc sizes_bench.cc export_bench.cc)
  target_link_libraries(plait_bench PRIVATE plait_workloads plait::plait plait_no_disk_cache benchmark::benchmark
                                            ${CMAKE_DL_LIBS})

  add_executable(plait_contender contender.cc)
  target_link_libraries(plait_contender PRIVATE plait_workloads plait::plait)

  add_library(plait_limits STATIC limits.cc vector_loops.cc)
  set_source_files_properties(vector_loops.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
  target_include_directories(plait_limits PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(plait_limits PRIVATE Threads::Threads)

  add_executable(plait_limits_contender limits_contender.cc)
  target_link_libraries(plait_limits_contender PRIVATE plait_limits)

  add_executable(plait_model_contender model_contender.cc)
  target_link_libraries(plait_model_contender PRIVATE plait_limits plait_networks plait::plait)

  add_executable(plait_training_contender training_contender.cc)
  target_link_libraries(plait_training_contender PRIVATE plait_gpt_model plait::plait)

  # bench/compare-loops and bench/compare-science compile these for the host. The target only lets the linter find them.
  find_package(Eigen3 CONFIG QUIET)
  if(Eigen3_FOUND)
    add_library(plait_cpp_loops OBJECT EXCLUDE_FROM_ALL loop_comparison/loops.cc science_comparison/eigen_loops.cc)
    target_compile_options(plait_cpp_loops PRIVATE -Wno-unknown-pragmas)
    target_link_libraries(plait_cpp_loops PRIVATE Eigen3::Eigen)
  endif()

  add_executable(plait_soak soak.cc)
  target_link_libraries(plait_soak PRIVATE plait::plait)
endif()
