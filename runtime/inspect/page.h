// The files in page/, which the build joins and embeds: see cmake/embed_page.cmake.
#pragma once

#include <string_view>

namespace plait::runtime {

// The page's data goes between these, as JSON.
extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace plait::runtime
