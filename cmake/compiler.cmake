# Flags for everything in this project. They do not reach a project that includes it.

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# A new compiler's new warnings must not stop anyone's build, so only the tested ones are strict by default.
set(strict OFF)
if(PROJECT_IS_TOP_LEVEL AND "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^(GNU 12|Clang 19)\\.")
  set(strict ON)
endif()
option(PLAIT_WERROR "Treat warnings as errors" ${strict})
set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${PLAIT_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU) # These two misfire inside std::string, std::optional and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # GCC takes the files of a unity build for headers, where a member's type should not be in an anonymous namespace.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
else() # Clang reports what libstdc++ 12's stable algorithms use inside themselves.
  add_compile_options(-Wno-deprecated-declarations)
endif()

# The interpreter and constant folding must round every operation, as kernels do.
add_compile_options(-ffp-contract=off)

# -O3 takes longer and gains nothing, as the hot loops are generated at run time. A parent project that
# names no build type gets an optimized library too.
add_compile_options($<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>)

if(PLAIT_SANITIZE)
  add_compile_options(-fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()

# Recording an op is a few calls and a thread-local pool, which a shared library's defaults would slow down.
set(PLAIT_LIBRARY_FLAGS -fPIC -fvisibility=hidden $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>
                        -fno-semantic-interposition -fno-plt)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mtls-dialect=gnu2 PLAIT_HAS_TLS_DESCRIPTORS)
if(PLAIT_HAS_TLS_DESCRIPTORS)
  list(APPEND PLAIT_LIBRARY_FLAGS -mtls-dialect=gnu2)
endif()
