# The package `plait`. In a build tree it is ready to import from this folder.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3.1 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/plait)
plait_glob(sources bindings/*.cc)
nanobind_add_module(plait_python NB_DOMAIN plait NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(plait_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_python PRIVATE plait::plait plait::onnx)
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

plait_glob(files plait/*.py plait/*.pyi plait/py.typed)
foreach(file ${files})
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${file})
  configure_file(${name} ${name} COPYONLY)
endforeach()

# With this, torch.compile finds the back end in the build tree. pyproject.toml declares it for wheels.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/plait.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: plait\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nplait = plait._torch.backend:compile_graph\n")

# The stub in plait/ is a copy of this one, so that a change to the public names shows in review. A test compares them.
nanobind_add_stub(plait_python_stub MODULE plait._core OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi INCLUDE_PRIVATE
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS plait_python)

if(SKBUILD)
  # A wheel holds no links, so each library has one name.
  set_property(TARGET plait plait_onnx PROPERTY VERSION)
  set_property(TARGET plait plait_onnx PROPERTY SOVERSION)
  set_property(TARGET plait PROPERTY OUTPUT_NAME plait_core)
  install(TARGETS plait plait_onnx plait_python LIBRARY DESTINATION plait COMPONENT python)

  # The shared libraries are bundled later, by tools/package.
  plait_install_notices(plait/notices BUNDLED COMPONENT python)
  file(GLOB licence ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
  file(READ ${licence} nanobind)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h robin_map) # whose notice heads its header
  string(REGEX REPLACE "#ifndef.*" "" robin_map "${robin_map}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/nanobind.txt "${nanobind}\nIt includes robin_map:\n\n${robin_map}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nanobind.txt DESTINATION plait/notices COMPONENT python)
endif()
