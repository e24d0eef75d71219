// Writes a Function as a C header and libraries.
#include "runtime/export/export.h"

#include <span>
#include <system_error>

#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/function/state.h"
#include "frontend/io/file.h"

namespace plait {

// Nothing is written until all is made, so a failure to compile or to link leaves an earlier export whole.
void Function::export_to(const std::filesystem::path& directory, std::string_view name,
                         const ExportOptions& options, Caller caller) const {
  const detail::Call call{"export_to", caller};
  detail::with_public_errors(call, [&] {
    const detail::FunctionState& state = detail::FunctionAccess::state(*this, call);
    const runtime::ExportRequest request{std::string(name), options.target, state.target(),
                                         options.shared_library, options.linker};
    const std::vector<runtime::ExportedFile> files = runtime::export_program(state.program(), request);

    const std::filesystem::path folder = directory.empty() ? "." : directory;
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) detail::FileCall{call, folder}.fail("cannot create the folder: ", error.message());
    if (!options.shared_library) {
      // A linker would prefer an earlier export's shared library to the new static one.
      const detail::FileCall stale{call, folder / runtime::shared_library_name(request.name)};
      std::filesystem::remove(stale.path, error);
      if (error) stale.fail("cannot remove it: ", error.message());
    }
    for (const runtime::ExportedFile& file : files)
      detail::replace_file({call, folder / file.name}, {std::as_bytes(std::span(file.bytes))});
  });
}

}  // namespace plait
