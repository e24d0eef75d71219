// The tokenizer in a GGUF file's metadata, as the files that transformers would have for it.
#pragma once

#include "examples/models/networks/json.h"

namespace models {

// As tokenizer.json. Throws unless it is byte-level BPE, with a known way to split words.
Json tokenizer_file_of(const Json& metadata);
// As tokenizer_config.json: the special tokens and the chat template.
Json tokenizer_config_of(const Json& metadata);

}  // namespace models
