# Joins the inspector's page, style sheet and script, and adds them to `target` as the strings that
# runtime/inspect/page.h declares. This happens when configuring, so a change to any of them configures again.
function(plait_embed_page target)
  foreach(kind html css js)
    set(file ${PROJECT_SOURCE_DIR}/runtime/inspect/page/page.${kind})
    file(READ ${file} ${kind})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  string(REPLACE "/* page.css */" "${css}" html "${html}")
  string(REPLACE "/* page.js */" "${js}" html "${html}")
  string(REPLACE "/* data */" ")page\";\nconst std::string_view kPageAfterData = R\"page(" html "${html}")

  set(source ${PROJECT_BINARY_DIR}/generated/page.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "runtime/inspect/page.h"
namespace plait::runtime {
const std::string_view kPageBeforeData = R"page(@html@)page";
}
]])
  target_sources(${target} PRIVATE ${source})
  set_property(SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
