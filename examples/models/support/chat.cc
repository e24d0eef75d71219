#include "examples/models/support/chat.h"

#include <fstream>
#include <iterator>
#include <stdexcept>

#include "examples/models/support/jinja/render.h"
#include "examples/models/support/unicode.h"

namespace models {
namespace {

using jinja::Kind, jinja::Value;

Value message(const char* role, const std::string& content) {
  code_points(content);  // checks that it is UTF-8
  return {Kind::kDict, jinja::Members{{"role", role}, {"content", content}}};
}

}  // namespace

std::optional<std::string> find_chat_template(const std::filesystem::path& file,
                                              const TokenizerConfig& config) {
  if (std::filesystem::exists(file)) {
    std::ifstream stream(file, std::ios::binary);
    if (!stream) throw std::runtime_error(file.string() + ": cannot open it");
    return std::string(std::istreambuf_iterator<char>(stream), {});
  }
  const Json templates = config.file["chat_template"];
  if (templates.is_null()) return std::nullopt;
  if (templates.is_text()) return templates.text();
  if (!templates.is_list()) return templates["default"].text();
  std::optional<std::string> chosen;
  for (const Json& named : templates.elements()) {
    if (named["name"].text() == "default") chosen = named["template"].text();
  }
  if (!chosen) templates.fail("has no template named \"default\": write the turns yourself, and pass --raw");
  return chosen;
}

std::string format_chat(const std::string& chat_template, const TokenizerConfig& config,
                        const std::optional<std::string>& system, const std::string& question) {
  code_points(chat_template);
  jinja::Values messages;
  if (system) messages.push_back(message("system", *system));
  messages.push_back(message("user", question));
  jinja::Variables variables = {{"messages", Value(Kind::kList, messages)},
                                {"add_generation_prompt", true},
                                {"tools", Value(Kind::kNone)},
                                {"documents", Value(Kind::kNone)}};
  for (const auto& [name, token] : config.named_tokens) variables[name] = token ? Value(*token) : Value();
  // Where the files are silent, transformers takes these from the code of the tokenizer's class.
  for (const char* name : {"bos_token", "eos_token", "unk_token", "pad_token"})
    variables.try_emplace(name, Kind::kUnknown);
  try {
    return jinja::render(chat_template, variables);
  } catch (const jinja::Error& error) {
    throw std::runtime_error("the model's chat template is refused at line " + std::to_string(error.line) +
                             ": " + error.what() + ". Write the turns yourself, and pass --raw");
  }
}

}  // namespace models
