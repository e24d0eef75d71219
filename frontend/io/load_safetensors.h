// Loads a safetensors model: a file, the index of its shards, or its folder.
#pragma once

#include <string>
#include <vector>

#include <plait/files.h>

#include "frontend/io/file.h"

namespace plait::detail {

struct LoadedModel {
  NamedTensors tensors;
  Metadata metadata;
};

// All of it comes from one save, even if others replace it meanwhile. Null for `names` means all.
LoadedModel load_model(const FileCall& model, const std::vector<std::string>* names, Loading loading);

}  // namespace plait::detail
