// libFuzzer's target for load_onnx. Any bytes are either refused with an Error that is no bug's, or give a
// Function whose graph file parses.
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include <plait/onnx.h>

#include "ir/check.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("model", 0);
  plait::ir::check(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size),
                   "the input is written");
  std::string text;
  try {
    text = plait::load_onnx("/proc/self/fd/" + std::to_string(file)).dump();
  } catch (const plait::Error& error) {
    if (std::string_view(error.what()).find("a bug in plait") != std::string_view::npos) throw;
    return 0;
  }
  plait::Function::parse(text);
  return 0;
}
