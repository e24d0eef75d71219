// Turning a question into the text that an instruction-tuned model expects.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "examples/models/support/tokenizer_config.h"

namespace models {

// The model's template, in Jinja, if it has one. `file` is its chat_template.jinja, which may not exist.
std::optional<std::string> find_chat_template(const std::filesystem::path& file,
                                              const TokenizerConfig& config);

// One turn of the user's and the start of the answer, as transformers' apply_chat_template gives them with
// add_generation_prompt. Throws if it cannot run the template exactly.
std::string format_chat(const std::string& chat_template, const TokenizerConfig& config,
                        const std::optional<std::string>& system, const std::string& question);

}  // namespace models
