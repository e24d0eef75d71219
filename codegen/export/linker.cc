#include "codegen/export/linker.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <vector>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "codegen/llvm/compile.h"

namespace plait::codegen::exporting {
namespace {

namespace fs = std::filesystem;

std::string architecture_of(const std::string& triple) { return triple.substr(0, triple.find('-')); }

std::vector<std::string> drivers_to_try(const LinkOptions& options) {
  if (!options.driver.empty()) return {options.driver};
  const std::string architecture = architecture_of(options.triple);
  if (architecture == architecture_of(cpu_target().triple)) return {"cc", "gcc", "clang"};
  return {architecture + "-linux-gnu-gcc"};
}

std::string contents_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

// Whether it succeeded, or nothing if it cannot be started. No shell sees the arguments.
std::optional<bool> run(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  if (posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) != 0)
    return std::nullopt;

  // A program that ignores SIGCHLD gets no status. Then only the missing library tells of a failure.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

fs::path make_temporary_folder() {
  std::string pattern = fs::temp_directory_path() / "plait-link-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot create " + pattern);
  return pattern;
}

}  // namespace

std::string link_shared_library(std::string_view object, const LinkOptions& options) {
  const fs::path folder = make_temporary_folder();
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  };
  const fs::path input = folder / "export.o", output = folder / "export.so", log = folder / "log";
  if (!(std::ofstream(input, std::ios::binary) << object << std::flush))
    throw std::runtime_error("cannot write " + input.string());

  const std::vector<std::string> drivers = drivers_to_try(options);
  for (const std::string& driver : drivers) {
    // Without the driver's own libraries, a need for anything but libc and libm is an error here.
    std::vector<std::string> command = {driver,
                                        "-shared",
                                        "-nostdlib",
                                        "-o",
                                        output,
                                        input,
                                        "-Wl,-soname," + options.soname,
                                        "-Wl,--no-undefined,--as-needed,--eh-frame-hdr",
                                        "-lm",
                                        "-ldl",
                                        "-lc"};
    if (fs::path(driver).filename().string().starts_with("clang"))
      command.push_back("--target=" + options.triple);
    const std::optional<bool> succeeded = run(std::move(command), log);
    if (!succeeded) continue;
    if (*succeeded && fs::exists(output)) return contents_of(output);
    const std::string complaint = contents_of(log);
    throw std::runtime_error(absl::StrCat(driver, " could not link ", options.soname,
                                          complaint.empty() ? "" : ":\n",
                                          absl::StripTrailingAsciiWhitespace(complaint)));
  }
  throw std::runtime_error(absl::StrCat(
      "there is no linker for ", options.soname, " on ", architecture_of(options.triple), ": cannot start ",
      absl::StrJoin(drivers, " or "), ". Name a C compiler as the linker, or do without the shared library"));
}

}  // namespace plait::codegen::exporting
