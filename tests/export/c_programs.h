// Builds and runs C programs that call exported functions, in a temporary folder.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <plait/plait.h>

#include "tests/runtime/scratch_folder.h"

namespace plait::export_test {

struct Outcome {
  int status = 0;
  std::string output;
};

// How a program is built, and what stands before it on the command line.
struct Toolchain {
  std::string compiler = "cc";
  std::string emulator;
};

struct CallOptions {
  int threads = 0;
  bool aligned = false;         // to 64 bytes. Otherwise an array ends where a page that faults begins
  std::map<int, int> aliases;   // from outputs to the inputs whose memory they get
  std::optional<int> gap = {};  // in elements, if every array that has rows takes a pitch
};

struct Reply {
  int status = 0;
  int most_parts = 0;  // that parallel_for was asked for
  Tensors inputs;      // after the call
  Tensors outputs;
};

class CPrograms : public runtime::ScratchFolder {
 protected:
  Outcome shell(const std::string& command) const;
  std::string text_of(const std::string& file) const;

  // Builds strict C99, in which CHECK(condition) fails the program. `link` ends the command line.
  void build(const std::string& source, const std::string& link) const;
  Outcome run() const { return shell(toolchain.emulator + " ./program"); }

  // Builds a program that serves `call`, for a function that has been exported under the name.
  void build_caller(const Function& function, const std::string& name, size_t outputs, bool is_shared = false,
                    size_t pitches = 0) const;
  // The outputs have the dtypes and shapes of `expected`.
  Reply call(const Function& function, const Tensors& arguments, const Sizes& sizes, const Tensors& expected,
             const CallOptions& options = {}) const;

  // Raises each size in turn, from small and large values of the others. It replaces the program.
  void expect_workspace_never_shrinks(const Function& function, const std::string& name) const;

  // Skips the test, or fails it if PLAIT_TEST_REQUIRE_CROSS is set, unless both architectures can be
  // emulated.
  void require_emulators() const;

  Toolchain toolchain;
  std::string library;  // the export's name, if that is not the function's
  std::string setup;    // statements that the program for `call` starts with
};

// The names in the header of the arrays whose rank is not 0, for a function whose parameters have no names.
std::vector<std::string> arrays_with_rows(const Function& function, const std::vector<int>& ranks_of_results);

void expect_same_bits(const Tensors& actual, const Tensors& expected);

}  // namespace plait::export_test
