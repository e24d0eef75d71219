# Compiles the C of runner/ to LLVM bitcode for each architecture that a function can be exported for, and adds it to
# `target` as the arrays that codegen/export/runner_bitcode.h declares. When this file is run as a script, it writes
# one of those arrays.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${BITCODE} digits HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${digits}")
  file(WRITE ${SOURCE} "#include \"codegen/export/runner_bitcode.h\"
namespace plait::codegen::exporting {
alignas(4) static constexpr unsigned char kBytes[] = {${bytes}};
constinit const std::span<const unsigned char> ${NAME} = kBytes;
}
")
  return()
endif()

function(plait_embed_runner target)
  plait_glob(files ${PROJECT_SOURCE_DIR}/runner/*.c ${PROJECT_SOURCE_DIR}/runner/*.h)
  set(text "")
  foreach(file IN LISTS files)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${file})
    if(path MATCHES "\\.c$")
      string(APPEND text "#include \"${path}\"\n")
    endif()
  endforeach()
  set(folder ${PROJECT_BINARY_DIR}/generated)
  file(CONFIGURE OUTPUT ${folder}/runner.c CONTENT "${text}")

  # An export may need only libc and libm, so nothing may call the compiler's own library.
  set(flags -std=c11 -Os -fPIC -ffreestanding -nostdlibinc -fno-stack-protector -fno-ident -fasynchronous-unwind-tables)
  set(x86_64_array kRunnerForX86)
  set(x86_64_flags -march=x86-64 -fcf-protection=none)
  set(aarch64_array kRunnerForAArch64)
  set(aarch64_flags -march=armv8-a -mno-outline-atomics -mbranch-protection=none)
  foreach(architecture x86_64 aarch64)
    set(stem ${folder}/runner_${architecture})
    add_custom_command(
      OUTPUT ${stem}.cc
      BYPRODUCTS ${stem}.bc
      COMMAND ${PLAIT_CLANG} --target=${architecture}-unknown-linux-gnu ${flags} ${${architecture}_flags}
              -I${PROJECT_SOURCE_DIR} -emit-llvm -c runner.c -o ${stem}.bc
      COMMAND ${CMAKE_COMMAND} -DBITCODE=${stem}.bc -DSOURCE=${stem}.cc -DNAME=${${architecture}_array} -P
              ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${files} ${folder}/runner.c ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      WORKING_DIRECTORY ${folder}
      COMMENT "Compiling the runner of exports for ${architecture}"
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
endfunction()
