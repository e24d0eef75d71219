# Unity builds. Most of a file's compile time goes to headers and templates that its neighbours need too, so the files
# of a target are compiled in batches, each of which is one translation unit.
#
# CMake's own unity build is not used, for two reasons. It would let a name in one file's anonymous namespace clash with
# another file's, or silently win an overload there; here such files go into different batches. And it includes by
# absolute path, so ccache could not share results between checkouts.

include(${CMAKE_CURRENT_LIST_DIR}/file_names.cmake)

# Larger batches make a whole build quicker, and the build after one edit slower.
set(plait_batch_size 24)

# Returns from the calling function if the lists with these two names have an item in common.
macro(plait_return_if_shared first second)
  set(rest ${${first}})
  list(REMOVE_ITEM rest "" ${${second}})
  if(NOT "${rest}" STREQUAL "${${first}}")
    return()
  endif()
endmacro()

# Sets `result` to whether the file that was scanned last means the same at the end of `batch` as it does alone.
function(plait_fits_batch result batch)
  set(${result} FALSE PARENT_SCOPE)
  if(file_stays_alone OR NOT "${file_directives}" STREQUAL "${${batch}_directives}")
    return()
  endif()

  # Two files may well have the same using-declaration.
  set(repeated ${file_locals})
  list(FILTER repeated INCLUDE REGEX "::")
  set(earlier ${${batch}_locals})
  list(REMOVE_ITEM earlier "" ${repeated})
  list(TRANSFORM earlier REPLACE ".*::" "")
  set(own ${file_locals})
  list(TRANSFORM own REPLACE ".*::" "")

  # The batch's local names must be of no concern to the file, or to the headers that it adds.
  set(headers ${file_headers})
  list(REMOVE_ITEM headers "" ${${batch}_headers})
  plait_names_of_headers(mentioned ${headers})
  list(APPEND mentioned ${file_uses} ${own})
  plait_return_if_shared(earlier mentioned)

  # Nor may the file's own names be declared by a header that only the batch includes.
  set(headers ${${batch}_headers})
  list(REMOVE_ITEM headers "" ${file_headers})
  plait_names_of_headers(foreign ${headers})
  plait_return_if_shared(own foreign)

  set(${result} TRUE PARENT_SCOPE)
endfunction()

# Sets `result` to the source that compiles the files, which is the file itself if there is just one. The folder is the
# same when another project includes this one, so that ccache knows the objects from a build of plait alone.
function(plait_write_batch result target first)
  set(source ${first})
  if(ARGN)
    set(text "")
    foreach(file ${first} ${ARGN})
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${file})
      string(APPEND text "#include \"${path}\"\n")
    endforeach()
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${first})
    string(REPLACE "/" "-" name ${name})
    set(source ${CMAKE_BINARY_DIR}/plait_batches/${target}/${name})
    file(CONFIGURE OUTPUT ${source} CONTENT "${text}")
  endif()
  set(${result} ${source} PARENT_SCOPE)
endfunction()

# Sets `result` to the sources to compile in place of the given ones. Each file joins the first batch that it fits.
function(plait_batch_files result target)
  set(batches)
  set(open_batches)
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    plait_scan_source(${file})
    set(fits FALSE)
    foreach(batch IN LISTS open_batches)
      plait_fits_batch(fits ${batch})
      if(fits)
        set(chosen ${batch})
        break()
      endif()
    endforeach()
    if(NOT fits)
      list(LENGTH batches count)
      set(chosen plait_batch${count})
      set(${chosen}_directives "${file_directives}")
      list(APPEND batches ${chosen})
      list(APPEND open_batches ${chosen})
    endif()

    list(APPEND ${chosen}_files ${file})
    list(APPEND ${chosen}_locals ${file_locals})
    list(APPEND ${chosen}_headers ${file_headers})
    list(REMOVE_DUPLICATES ${chosen}_headers)
    list(LENGTH ${chosen}_files count)
    if(count EQUAL plait_batch_size OR file_stays_alone)
      list(REMOVE_ITEM open_batches ${chosen})
    endif()
  endforeach()

  set(sources)
  foreach(batch IN LISTS batches)
    plait_write_batch(source ${target} ${${batch}_files})
    list(APPEND sources ${source})
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Replaces a target's .cc files by batches, but for those that are generated or have flags of their own.
function(plait_batch_target target)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  get_property(folder TARGET ${target} PROPERTY SOURCE_DIR)
  set(files)
  set(others ${sources})
  foreach(source IN LISTS sources)
    if(NOT source MATCHES "\\.cc$")
      continue()
    endif()
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE OUTPUT_VARIABLE file)
    foreach(name GENERATED COMPILE_DEFINITIONS COMPILE_OPTIONS SKIP_UNITY_BUILD_INCLUSION)
      get_property(is_special SOURCE ${file} TARGET_DIRECTORY ${target} PROPERTY ${name})
      if(is_special)
        break()
      endif()
    endforeach()
    if(NOT is_special)
      list(APPEND files ${file})
      list(REMOVE_ITEM others ${source})
    endif()
  endforeach()

  list(LENGTH files count)
  if(count GREATER 1)
    plait_batch_files(batches ${target} ${files})
    set_property(TARGET ${target} PROPERTY SOURCES ${batches} ${others})
    set_property(TARGET ${target} PROPERTY UNITY_BUILD OFF)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  endif()
endfunction()
