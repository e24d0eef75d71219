#include "examples/models/support/model_source.h"

#include <stdexcept>

#include "examples/models/support/gguf_tokenizer.h"

namespace models {

ModelSource::ModelSource(const std::string& path_or_name, const std::optional<std::string>& revision) {
  if (!path_or_name.ends_with(".gguf") || std::filesystem::is_directory(path_or_name)) {
    files_.emplace(path_or_name, revision);
    return;
  }
  if (revision) throw std::runtime_error("'" + path_or_name + "' is a file, which has no revisions");
  gguf_.emplace(path_or_name);
}

Json ModelSource::config() const { return gguf_ ? gguf_->config() : Json::read(files_->get("config.json")); }

Json ModelSource::generation_config() const {
  return gguf_ ? Json::parse("null", "")
               : Json::read_if_present(files_->get_optional("generation_config.json"));
}

TokenizerConfig ModelSource::tokenizer_config() const {
  if (gguf_) return {tokenizer_config_of(gguf_->metadata()), Json::parse("null", "")};
  return {Json::read_if_present(files_->get_optional("tokenizer_config.json")),
          Json::read_if_present(files_->get_optional("special_tokens_map.json"))};
}

Json ModelSource::tokenizer() const {
  return gguf_ ? tokenizer_file_of(gguf_->metadata()) : Json::read(files_->get("tokenizer.json"));
}

std::filesystem::path ModelSource::chat_template_file() const {
  return gguf_ ? std::filesystem::path() : files_->get_optional("chat_template.jinja");
}

pl::NamedTensors ModelSource::tensors(pl::Device device) const {
  return gguf_ ? gguf_->tensors(device) : pl::load_safetensors(files_->get_weights(), pl::Loading::map);
}

}  // namespace models
