// Writes Functions as a C header and libraries.
#include "runtime/export/export.h"

#include <list>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/function/state.h"
#include "frontend/function/weights_header.h"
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

runtime::ExportedFunction to_export(std::string key, const Function& function, const detail::Call& call) {
  const detail::FunctionState& state = detail::FunctionAccess::state(function, call);
  return {std::move(key), state.program(), state.target()};
}

// No file is replaced until all are made, checked and on the disk, so a failure leaves an earlier export
// whole. Each then takes its name by a rename, so a program that has mapped the old weights keeps them.
void write_export(const detail::Call& call, std::vector<runtime::ExportedFunction> functions,
                  const std::filesystem::path& directory, std::string_view name,
                  const ExportOptions& options) {
  runtime::ExportRequest request{std::string(name), options.target, options.shared_library, options.linker,
                                 options.row_pitch};
  if (options.weights_file) {
    request.encode_weights_header = [&](const runtime::ConstantPool& constants, const auto& metadata) {
      return detail::FileCall{call, directory}.translating(
          [&] { return detail::encode_weights_header(constants, metadata); });
    };
  }
  const std::vector<runtime::ExportedFile> files = runtime::export_programs(std::move(functions), request);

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
    detail::Replacement& replacement = replacements.emplace_back(detail::FileCall{call, folder / file.name});
    replacement.write(std::as_bytes(std::span(file.bytes)));
    file.rest.for_each_block([&](std::span<const std::byte> block) { replacement.write(block); });
    replacement.finish();
  }
  if (!options.shared_library) {
    // A linker would prefer an earlier export's shared library to the new static one.
    std::filesystem::remove(shared.path, error);
    if (error) shared.fail("cannot remove it: ", error.message());
  }
  for (detail::Replacement& replacement : replacements) replacement.commit();
}

}  // namespace

void Function::export_to(const std::filesystem::path& directory, std::string_view name,
                         const ExportOptions& options, Caller caller) const {
  const detail::Call call{"export_to", caller};
  detail::with_public_errors(
      call, [&] { write_export(call, {to_export("", *this, call)}, directory, name, options); });
}

void export_functions(const std::map<std::string, Function>& functions,
                      const std::filesystem::path& directory, std::string_view name,
                      const ExportOptions& options, Caller caller) {
  const detail::Call call{"export_functions", caller};
  detail::with_public_errors(call, [&] {
    std::vector<runtime::ExportedFunction> exported;
    for (const auto& [key, function] : functions) {
      if (key.empty()) throw std::invalid_argument("the name of an entry point is empty");
      exported.push_back(to_export(key, function, call));
    }
    write_export(call, std::move(exported), directory, name, options);
  });
}

}  // namespace plait
