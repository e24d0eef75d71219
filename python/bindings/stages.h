// Stages by their names, and text that may quote any file.
#pragma once

#include <string>
#include <string_view>

#include "python/bindings/casters.h"
#include "python/bindings/choices.h"

namespace plait::python {

inline Stage stage_named(std::string_view name) {
  using enum Stage;
  return choice<Stage>("stage", name,
                       {{"graph", graph},
                        {"optimized", optimized},
                        {"schedules", schedules},
                        {"kernels", kernels},
                        {"plan", plan},
                        {"llvm", llvm},
                        {"assembly", assembly},
                        {"cuda", cuda},
                        {"ptx", ptx},
                        {"dot", dot},
                        {"html", html}});
}

inline nb::str decoded(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

}  // namespace plait::python
