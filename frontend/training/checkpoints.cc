// Parameters and an optimizer's state in one safetensors file.
#include <plait/training.h>

#include "frontend/errors.h"
#include "frontend/io/load_safetensors.h"

namespace plait {
namespace {

using detail::Call, detail::describe;

constexpr const char* kParameters = "parameters.";
constexpr const char* kState = "state.";

// Takes out of `saved` the tensor for each of these.
Tensors restore(const Call& call, const std::filesystem::path& path, NamedTensors& saved, const char* prefix,
                const Tensors& like) {
  Tensors restored;
  for (size_t i = 0; i < like.size(); ++i) {
    const Tensor& wanted = call.readable(like[i]);
    const std::string name = absl::StrCat(prefix, i);
    const auto found = saved.extract(name);
    if (found.empty()) call.fail<FileError>(path.string(), ": it has no tensor named ", name);
    const Tensor& x = found.mapped();
    if (x.dtype() != wanted.dtype() || x.shape() != wanted.shape())
      call.fail<FileError>(path.string(), ": ", name, " is ", describe(x), ", not ", describe(wanted));
    restored.push_back(x.to(wanted.device(), call.caller));
  }
  return restored;
}

// With no `state`, the file's is passed over.
Metadata load(const Call& call, const std::filesystem::path& path, Tensors& parameters, Tensors* state) {
  auto [saved, metadata] = detail::load_model({call, path}, nullptr, Loading::read);
  if (state == nullptr)
    std::erase_if(saved, [](const auto& entry) { return entry.first.starts_with(kState); });
  Tensors new_parameters = restore(call, path, saved, kParameters, parameters);
  Tensors new_state = state != nullptr ? restore(call, path, saved, kState, *state) : Tensors();
  if (!saved.empty())
    call.fail<FileError>(path.string(), ": there is no place for its tensor ", saved.begin()->first);
  parameters.swap(new_parameters);
  if (state != nullptr) state->swap(new_state);
  return metadata;
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Tensors& parameters, const Tensors& state,
                     const Metadata& metadata, Caller caller) {
  NamedTensors named;
  for (size_t i = 0; i < parameters.size(); ++i) named.emplace(absl::StrCat(kParameters, i), parameters[i]);
  for (size_t i = 0; i < state.size(); ++i) named.emplace(absl::StrCat(kState, i), state[i]);
  save_safetensors(path, named, {.metadata = metadata}, caller);
}

Metadata load_checkpoint(const std::filesystem::path& path, Tensors& parameters, Tensors& state,
                         Caller caller) {
  return load({"load_checkpoint", caller}, path, parameters, &state);
}

Metadata load_checkpoint(const std::filesystem::path& path, Tensors& parameters, Caller caller) {
  return load({"load_checkpoint", caller}, path, parameters, nullptr);
}

}  // namespace plait
