// A language model in a GGUF file, put into the terms that transformers uses.
#pragma once

#include <filesystem>

#include "examples/models/networks/json.h"
#include "examples/models/networks/weights.h"

namespace models {

class GgufModel {
 public:
  explicit GgufModel(std::filesystem::path path);

  // One object, with the file's own keys.
  const Json& metadata() const { return metadata_; }
  // As config.json. Throws for a model that would need other code than llama.cc.
  Json config() const;
  // They are mapped, and stay quantized.
  pl::NamedTensors tensors(pl::Device device) const;

 private:
  std::filesystem::path path_;
  Json metadata_;
};

}  // namespace models
