# Functions for install scripts, which packages.cmake writes.

cmake_policy(VERSION 3.22)

# Appends to `list` all that `library` loads, but for what every Linux has, and plait's own.
function(plait_append_needed_libraries list library)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR needed
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
  list(FILTER needed EXCLUDE REGEX "/libplait(_core)?\\.so[.0-9]*$")
  set(${list} ${${list}} ${needed} PARENT_SCOPE)
endfunction()

function(plait_copy_needed_libraries destination library)
  plait_append_needed_libraries(needed ${library})
  file(MAKE_DIRECTORY $ENV{DESTDIR}${destination})
  foreach(file ${needed})
    get_filename_component(name ${file} NAME)
    set(copy $ENV{DESTDIR}${destination}/${name})
    file(COPY_FILE ${file} ${copy})
    execute_process(COMMAND patchelf --set-rpath $ORIGIN ${copy} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()

# The Debian package that a file belongs to, or nothing. dpkg may know it under /lib or /usr/lib.
function(plait_find_owner result file)
  file(REAL_PATH ${file} real)
  string(REGEX REPLACE "^/usr/" "/" unmerged ${real})
  execute_process(COMMAND dpkg-query --search ${real} ${unmerged} OUTPUT_VARIABLE found ERROR_QUIET)
  string(REGEX MATCH "^[^:, ]+" owner "${found}")
  set(${result} ${owner} PARENT_SCOPE)
endfunction()

# Copies the copyright file of each file's package, and the licences that it refers to. INDEX says which is whose.
function(plait_write_notices destination)
  set(destination $ENV{DESTDIR}${destination})
  file(WRITE ${destination}/INDEX "")
  foreach(file ${ARGN})
    plait_find_owner(owner ${file})
    if(NOT EXISTS /usr/share/doc/${owner}/copyright)
      message(WARNING "No notice was found for ${file}. Add one to ${destination} before you pass this on.")
      continue()
    endif()
    file(READ /usr/share/doc/${owner}/copyright notice)
    file(WRITE ${destination}/${owner}.txt "${notice}")
    string(REGEX MATCHALL "/usr/share/common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]" licences "${notice}")
    foreach(licence ${licences})
      get_filename_component(name ${licence} NAME)
      file(COPY_FILE ${licence} ${destination}/${name} RESULT ignored)
    endforeach()
    execute_process(COMMAND dpkg-query --show --showformat "\${Version}" ${owner} OUTPUT_VARIABLE version)
    get_filename_component(name ${file} NAME)
    file(APPEND ${destination}/INDEX "${name}\t${owner} ${version}\t${owner}.txt\n")
  endforeach()
endfunction()
