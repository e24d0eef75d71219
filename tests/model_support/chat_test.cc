#include "examples/models/support/chat.h"

#include <gmock/gmock.h>

#include "tests/runtime/scratch_folder.h"

namespace models {
namespace {

using Chat = plait::runtime::ScratchFolder;

TokenizerConfig config_of(const std::string& text, const std::string& special_tokens_map = "null") {
  return {Json::parse(text, "tokenizer_config.json"),
          Json::parse(special_tokens_map, "special_tokens_map.json")};
}

auto is_refused(const char* text) {
  return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
}

TEST_F(Chat, KeepsTheDefaultSystemMessageAndTheEnding) {
  const std::string source = R"({{ bos_token }}
{%- if messages[0].role != 'system' %}<system>Answer as {"a": 1}.{{ eos_token }}{% endif %}
{% for turn in messages %}<{{ turn.role }}>{{ turn.content + eos_token }}{% endfor %}
{% if add_generation_prompt and tools is none %}<assistant><think>
{% endif %})";
  const TokenizerConfig config = config_of(R"({"bos_token": "^", "eos_token": {"content": "$"}})");
  EXPECT_EQ(format_chat(source, config, std::nullopt, "{{ 1 }}"),
            "^<system>Answer as {\"a\": 1}.$<user>{{ 1 }}$<assistant><think>\n");
  EXPECT_EQ(format_chat(source, config, "Rhyme.", "Hi"), "^<system>Rhyme.$<user>Hi$<assistant><think>\n");
}

TEST_F(Chat, TakesSpecialTokensWhereTransformersDoes) {
  const auto start = [](const char* config, const char* map = "null") {
    return format_chat("{{ bos_token }}{{ image_token }}", config_of(config, map), std::nullopt, "");
  };
  EXPECT_EQ(start(R"({"bos_token": "a"})", R"({"bos_token": "b"})"), "b");
  EXPECT_EQ(start(R"({"bos_token": "a", "added_tokens_decoder": {}})", R"({"bos_token": "b"})"), "a");
  EXPECT_EQ(start(R"({"bos_token": null, "extra_special_tokens": {"image_token": "c"}})"), "c");
  EXPECT_THAT([&] { start("{}"); }, is_refused("'bos_token' is not known"));
}

TEST_F(Chat, NamesTheLineThatItRefuses) {
  for (const char* source : {"a\n\n{{ 1|round }}\n", "a\n\n{% raw %}\n"}) {
    EXPECT_THAT([&] { format_chat(source, config_of("{}"), std::nullopt, ""); },
                is_refused("refused at line 3"));
  }
}

TEST_F(Chat, PrefersTheTemplateFileAndThenTheDefaultOfAList) {
  const auto find = [&](const std::string& templates) {
    return find_chat_template(root() / "chat_template.jinja",
                              config_of(R"({"chat_template": )" + templates + "}"));
  };
  EXPECT_EQ(find("null"), std::nullopt);
  EXPECT_EQ(find(R"("a")"), "a");
  EXPECT_EQ(find(R"([{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}])"), "b");
  EXPECT_THAT([&] { find(R"([{"name": "tool_use", "template": "a"}])"); }, is_refused("no template named"));
  put("chat_template.jinja", "c");
  EXPECT_EQ(find(R"("a")"), "c");
}

}  // namespace
}  // namespace models
