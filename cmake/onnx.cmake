# The importer of ONNX models. It is a library of its own, so that the core does not depend on Protocol Buffers.

set(PLAIT_ONNX_SCHEMA PLAIT_ONNX_SCHEMA-NOTFOUND CACHE FILEPATH "onnx-ml.proto of ONNX 1.24, as in its package on PyPI")
if(NOT PLAIT_ONNX_SCHEMA AND Python_EXECUTABLE)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').origin)"
                  OUTPUT_VARIABLE module OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  get_filename_component(package "${module}" DIRECTORY)
  find_file(PLAIT_ONNX_SCHEMA onnx-ml.proto PATHS ${package} NO_DEFAULT_PATH)
endif()

if(NOT PLAIT_ONNX_SCHEMA AND PLAIT_BUILD_PYTHON)
  message(FATAL_ERROR "The Python module needs ONNX's schema. Install onnx from PyPI, or set PLAIT_ONNX_SCHEMA.")
elseif(NOT PLAIT_ONNX_SCHEMA)
  message(STATUS "plait: no PLAIT_ONNX_SCHEMA, so load_onnx is left out")
  return()
endif()

# The lite runtime registers no schema, and the generated classes are hidden. So other libraries in the process may
# have their own Protocol Buffers, and their own copies of ONNX's classes.
find_library(PLAIT_PROTOBUF_LIBRARY protobuf-lite REQUIRED)
find_path(PLAIT_PROTOBUF_INCLUDE_DIR google/protobuf/message_lite.h REQUIRED)
find_program(PLAIT_PROTOC protoc REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated/onnx)
configure_file(${PLAIT_ONNX_SCHEMA} ${generated}/onnx-ml.proto COPYONLY)
# It is generated now, and not by the build, since clang-tidy needs the header before any build.
if(${generated}/onnx-ml.proto IS_NEWER_THAN ${generated}/onnx-ml.pb.cc)
  execute_process(COMMAND ${PLAIT_PROTOC} --cpp_out=lite:. onnx-ml.proto WORKING_DIRECTORY ${generated}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
add_library(plait_onnx_schema OBJECT EXCLUDE_FROM_ALL ${generated}/onnx-ml.pb.cc)
target_include_directories(plait_onnx_schema SYSTEM PUBLIC ${generated} ${PLAIT_PROTOBUF_INCLUDE_DIR})
target_compile_options(plait_onnx_schema PRIVATE ${PLAIT_LIBRARY_FLAGS} -w)

# The archive is for the command and the tests, which take the core's archives too. An importer spends its time in the
# core, so it is optimized for size, which also compiles faster.
plait_glob(sources onnx_import/*.cc)
add_library(plait_onnx_import STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(plait_onnx_import PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(plait_onnx_import PUBLIC plait_headers PRIVATE plait_onnx_schema ${PLAIT_PROTOBUF_LIBRARY})
target_compile_options(plait_onnx_import PRIVATE ${PLAIT_LIBRARY_FLAGS} $<$<NOT:$<CONFIG:Debug>>:-Os>)
target_compile_definitions(plait_onnx_import INTERFACE PLAIT_HAS_ONNX)

add_library(plait_onnx SHARED $<TARGET_OBJECTS:plait_onnx_import> $<TARGET_OBJECTS:plait_onnx_schema>)
add_library(plait::onnx ALIAS plait_onnx)
add_dependencies(plait_onnx plait_onnx_import)
target_link_libraries(plait_onnx PUBLIC plait PRIVATE ${PLAIT_PROTOBUF_LIBRARY} Threads::Threads)
target_link_options(plait_onnx PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plait.map)
set_target_properties(
  plait_onnx
  PROPERTIES EXPORT_NAME onnx
             LINKER_LANGUAGE CXX
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             INSTALL_RPATH $ORIGIN
             INSTALL_RPATH_USE_LINK_PATH ON)
