// Writes a Function as a C header and libraries.
#include "runtime/export/export.h"

#include <list>
#include <memory>
#include <span>
#include <string_view>
#include <system_error>

#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/function/state.h"
#include "frontend/io/new_file.h"

namespace plait {
namespace {

void require_own_or_absent(const detail::FileCall& file, const std::string& function_name) {
  require_writable(file);
  if (std::error_code ignored; !std::filesystem::exists(file.path, ignored)) return;
  file.translating([&] {
    const detail::InputFile input(file.path);
    const std::shared_ptr<const std::byte> mapping = input.remaining() == 0 ? nullptr : input.map();
    const std::string_view contents(reinterpret_cast<const char*>(mapping.get()), input.remaining());
    if (!runtime::may_replace(function_name, file.path.filename().string(), contents))
      detail::refuse(
          "no export of this name wrote it, so it is kept: choose another name or folder, or remove it");
  });
}

}  // namespace

// No file is replaced until all are made, checked and on the disk, so a failure leaves an earlier export
// whole.
void Function::export_to(const std::filesystem::path& directory, std::string_view name,
                         const ExportOptions& options, Caller caller) const {
  const detail::Call call{"export_to", caller};
  detail::with_public_errors(call, [&] {
    const detail::FunctionState& state = detail::FunctionAccess::state(*this, call);
    const runtime::ExportRequest request{std::string(name),      options.target, state.target(),
                                         options.shared_library, options.linker, options.row_pitch};
    const std::vector<runtime::ExportedFile> files = runtime::export_program(state.program(), request);

    const std::filesystem::path folder = directory.empty() ? "." : directory;
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) detail::FileCall{call, folder}.fail("cannot create the folder: ", error.message());
    const detail::FileCall shared{call, folder / runtime::shared_library_name(request.name)};
    for (const runtime::ExportedFile& file : files)
      require_own_or_absent({call, folder / file.name}, request.name);
    if (!options.shared_library) require_own_or_absent(shared, request.name);

    std::list<detail::Replacement> replacements;
    for (const runtime::ExportedFile& file : files) {
      detail::Replacement& replacement =
          replacements.emplace_back(detail::FileCall{call, folder / file.name});
      replacement.write(std::as_bytes(std::span(file.bytes)));
      replacement.finish();
    }
    if (!options.shared_library) {
      // A linker would prefer an earlier export's shared library to the new static one.
      std::filesystem::remove(shared.path, error);
      if (error) shared.fail("cannot remove it: ", error.message());
    }
    for (detail::Replacement& replacement : replacements) replacement.commit();
  });
}

}  // namespace plait
