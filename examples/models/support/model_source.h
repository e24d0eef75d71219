// All that makes a language model, from a folder, a name on huggingface.co or a GGUF file. Each part is read,
// or fetched, when it is asked for.
#pragma once

#include <optional>
#include <string>

#include "examples/models/networks/gguf_model.h"
#include "examples/models/support/model_files.h"
#include "examples/models/support/tokenizer_config.h"

namespace models {

class ModelSource {
 public:
  ModelSource(const std::string& path_or_name, const std::optional<std::string>& revision);

  Json config() const;
  // Null if there is none.
  Json generation_config() const;
  TokenizerConfig tokenizer_config() const;
  Json tokenizer() const;
  // It may not exist.
  std::filesystem::path chat_template_file() const;
  // Call it last, as ModelFiles::get_weights says. Those of a GGUF file are on the device already.
  pl::NamedTensors tensors(pl::Device device) const;

 private:
  // There is one of the two.
  std::optional<GgufModel> gguf_;
  std::optional<ModelFiles> files_;
};

}  // namespace models
