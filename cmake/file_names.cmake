# Finds the names that a C++ file declares and uses, for unity.cmake. There is no parser: clang-format starts every
# declaration at namespace scope in the first column, and nothing else. A name too many costs only build time.

set(plait_identifier "[A-Za-z_][A-Za-z0-9_]*")

# The text of a file without its comments, strings and attributes. Semicolons and square brackets become #, since they
# would split or join the items of a CMake list.
function(plait_read_code result file)
  file(READ ${file} text)
  while(text MATCHES "[ (,{\n]R\"([A-Za-z]*)\\(") # a raw string
    string(FIND "${text}" "${CMAKE_MATCH_0}" begin)
    string(SUBSTRING "${text}" ${begin} -1 rest)
    string(FIND "${rest}" ")${CMAKE_MATCH_1}\"" end)
    if(end EQUAL -1)
      break()
    endif()
    string(SUBSTRING "${text}" 0 ${begin} text)
    string(SUBSTRING "${rest}" ${end} -1 rest)
    string(APPEND text "\"${rest}")
  endwhile()
  string(REGEX REPLACE "\\[\\[[a-z][^]]*\\]\\] ?" "" text "\n${text}")
  string(REGEX REPLACE "[][]" " #" text "${text}")
  string(REPLACE ";" "#" text "${text}")
  string(REGEX REPLACE "\n#include \"([^\"]*)\"" "\n#include <\\1>" text "${text}")
  string(REPLACE "}  // namespace\n" "} namespace\n" text "${text}")
  string(REGEX REPLACE "\\\\.|'\"'" "" text "${text}")
  string(REGEX REPLACE "//[^\n]*|\"[^\"\n]*\"" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# The names that `code` declares at namespace scope. One that a using-declaration brings in keeps its qualifier.
function(plait_declared_names result code)
  # Using-declarations and unscoped enumerations may declare many names.
  string(REGEX MATCHALL "\nusing ${plait_identifier}::[^#]*|\nenum (${plait_identifier}( : [a-z0-9_]+)? )?{[^}]*" lists
               "${code}")
  string(REGEX MATCHALL "[A-Za-z_][A-Za-z0-9_:]*" names "${lists}")

  # `using Kind = Atom::Kind` is a using-declaration in all but form.
  string(REGEX MATCHALL "\nusing ${plait_identifier} = [A-Za-z0-9_:]*#" aliases "${code}")
  foreach(alias IN LISTS aliases)
    if(alias MATCHES "using (.*) = (.*::(.*))#" AND CMAKE_MATCH_1 STREQUAL CMAKE_MATCH_3)
      list(APPEND names ${CMAKE_MATCH_2})
      string(REPLACE "${alias}" "" code "${code}")
    endif()
  endforeach()

  # Each first line is cut down to the last word before its parameters, its value or its body.
  string(REGEX MATCHALL "\n[A-Za-z_][^\n]*" lines "${code}")
  list(FILTER lines EXCLUDE REGEX "^\n(namespace [^=]*$|using (namespace |enum |${plait_identifier}::))")
  list(FILTER lines EXCLUDE REGEX "^\n(TEST|INSTANTIATE|BENCHMARK)[A-Z_]*\\(")
  foreach(depth RANGE 3)
    string(REGEX REPLACE "<[^<>\n]*>" "" lines "${lines}")
  endforeach()
  string(REGEX REPLACE "(alignas|decltype|requires) ?\\([^)\n]*\\)|\n?MATCHER[_P0-9]*\\(| final" "" lines "${lines}")
  string(REGEX REPLACE "operator[^A-Za-z0-9_;][^;]*" "operator" lines "${lines}")
  string(REGEX REPLACE "(\n[^(=;]*)\\(\\*" "\\1" lines "${lines}") # int (*hook)(int)
  string(REGEX MATCHALL ", ${plait_identifier} = " more "${lines}") # int first = 1, second = 2
  list(TRANSFORM more REPLACE "[, =]" "")
  string(REGEX REPLACE "( *[()={#,]| : )[^;]*" "" lines "${lines}")
  string(REGEX REPLACE "[^;]*[\n *&]" "" lines "${lines}")
  list(FILTER lines INCLUDE REGEX "^${plait_identifier}$")

  list(APPEND names ${lines} ${more})
  list(REMOVE_ITEM names using enum template uint8_t static_assert)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# The project's headers that `code` includes, directly or not. The names that a header declares are left in the global
# property plait_names_HEADER.
function(plait_included_headers result code)
  set(headers)
  string(REGEX MATCHALL "\n#include <[^>]*\\.h" includes "${code}")
  list(TRANSFORM includes REPLACE "^\n#include <plait/" "frontend/include/plait/")
  list(TRANSFORM includes REPLACE "^\n#include <" "")
  foreach(header IN LISTS includes)
    get_property(known GLOBAL PROPERTY plait_headers_${header} SET)
    if(NOT known AND EXISTS ${PROJECT_SOURCE_DIR}/${header})
      set_property(GLOBAL PROPERTY plait_headers_${header} ${header})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
      plait_read_code(inner ${PROJECT_SOURCE_DIR}/${header})
      plait_declared_names(names "${inner}")
      set_property(GLOBAL PROPERTY plait_names_${header} ${names})
      plait_included_headers(below "${inner}")
      set_property(GLOBAL APPEND PROPERTY plait_headers_${header} ${below})
    endif()
    get_property(reached GLOBAL PROPERTY plait_headers_${header})
    list(APPEND headers ${reached})
  endforeach()
  list(REMOVE_DUPLICATES headers)
  set(${result} ${headers} PARENT_SCOPE)
endfunction()

function(plait_names_of_headers result)
  set(all)
  foreach(header IN LISTS ARGN)
    get_property(names GLOBAL PROPERTY plait_names_${header})
    list(APPEND all ${names})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

# The parts of `code` that are in an anonymous namespace, and the declarations that are static.
function(plait_local_code result code)
  string(REGEX MATCHALL "\nstatic [^\n]*" local "${code}")
  string(FIND "${code}" "\nnamespace {" begin)
  while(begin GREATER -1)
    string(SUBSTRING "${code}" ${begin} -1 code)
    string(FIND "${code}" "\n} namespace\n" end)
    string(SUBSTRING "${code}" 0 ${end} part)
    string(APPEND local "${part}")
    string(LENGTH "${part}" end)
    string(SUBSTRING "${code}" ${end} -1 code)
    string(FIND "${code}" "\nnamespace {" begin)
  endwhile()
  set(${result} "${local}" PARENT_SCOPE)
endfunction()

# Sets these for a source file:
#   file_headers      the project's headers that it includes
#   file_locals       the names that it declares for itself alone
#   file_uses         the unqualified names that it may take from its headers or from the system's
#   file_directives   its `using namespace` and `using enum` lines
#   file_stays_alone  whether it has a macro or a pragma, which may change its headers as well as any later code
function(plait_scan_source file)
  plait_read_code(code ${file})
  plait_included_headers(headers "${code}")

  plait_declared_names(locals "${code}")
  plait_names_of_headers(shared ${headers})
  list(REMOVE_ITEM locals "" ${shared})
  plait_local_code(local_code "${code}")
  plait_declared_names(hidden "${local_code}")
  list(APPEND locals ${hidden})
  list(REMOVE_DUPLICATES locals)

  string(REGEX MATCHALL "\nusing (namespace|enum) [^#]*" directives "${code}")
  set(stays_alone FALSE)
  if(code MATCHES "\n#(define|undef|pragma GCC (diagnostic|optimize|target|visibility))")
    set(stays_alone TRUE)
  endif()

  string(REGEX REPLACE "\n#include[^\n]*|(\\.|->|::)${plait_identifier}" "" code "${code}")
  string(REGEX MATCHALL "${plait_identifier}" uses "${code}")
  list(REMOVE_DUPLICATES uses)
  set(unshared ${uses})
  list(REMOVE_ITEM unshared "" ${shared})
  list(REMOVE_ITEM uses "" ${unshared})
  string(REGEX MATCHALL "${plait_identifier}\\(" calls "${code}")
  string(REPLACE "(" "" calls "${calls}")
  list(APPEND uses ${calls})

  foreach(name headers locals uses directives stays_alone)
    set(file_${name} "${${name}}" PARENT_SCOPE)
  endforeach()
endfunction()
