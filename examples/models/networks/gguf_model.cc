#include "examples/models/networks/gguf_model.h"

#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <type_traits>

namespace models {
namespace {

nlohmann::json as_json(const pl::GgufValue& datum) {
  const auto convert = []<class T>(const T& value) -> nlohmann::json {
    if constexpr (std::is_same_v<T, std::vector<pl::GgufValue>>) {
      nlohmann::json list = nlohmann::json::array();
      for (const pl::GgufValue& element : value) list.push_back(as_json(element));
      return list;
    } else if constexpr (std::is_same_v<T, int64_t>) {  // A parser would make a count unsigned too.
      return value < 0 ? nlohmann::json(value) : nlohmann::json(static_cast<uint64_t>(value));
    } else {
      return value;
    }
  };
  return std::visit(convert, datum.value);
}

Json read_metadata(const std::filesystem::path& path) {
  nlohmann::json all = nlohmann::json::object();
  for (const auto& [key, value] : pl::load_gguf_metadata(path)) all[key] = as_json(value);
  return Json::adopt(std::move(all), path);
}

// "blk.3.attn_q.weight" is "model.layers.3.self_attn.q_proj.weight". Empty for a tensor that is unknown.
std::string name_in_transformers(const std::string& name) {
  static const std::map<std::string, std::string> kOutside = {{"token_embd", "model.embed_tokens"},
                                                              {"output_norm", "model.norm"},
                                                              {"output", "lm_head"},
                                                              {"rope_freqs", "model.rotary_divisors"}};
  static const std::map<std::string, std::string> kInBlock = {
      {"attn_norm", "input_layernorm"},    {"ffn_norm", "post_attention_layernorm"},
      {"attn_q", "self_attn.q_proj"},      {"attn_k", "self_attn.k_proj"},
      {"attn_v", "self_attn.v_proj"},      {"attn_output", "self_attn.o_proj"},
      {"attn_q_norm", "self_attn.q_norm"}, {"attn_k_norm", "self_attn.k_norm"},
      {"ffn_gate", "mlp.gate_proj"},       {"ffn_up", "mlp.up_proj"},
      {"ffn_down", "mlp.down_proj"}};
  if (!name.ends_with(".weight") && !name.ends_with(".bias")) return "";
  const std::string module = name.substr(0, name.rfind('.')), ending = name.substr(module.size());
  if (kOutside.contains(module)) return kOutside.at(module) + ending;
  const std::string block = "blk.";
  const size_t kind = module.rfind('.') + 1;
  if (!module.starts_with(block) || !kInBlock.contains(module.substr(kind))) return "";
  return "model.layers." + module.substr(block.size(), kind - block.size()) +
         kInBlock.at(module.substr(kind)) + ending;
}

}  // namespace

GgufModel::GgufModel(std::filesystem::path path) : path_(std::move(path)), metadata_(read_metadata(path_)) {}

Json GgufModel::config() const {
  const std::string& type = metadata_["general.architecture"].text();
  metadata_["general.architecture"].require(type == "llama" || type == "qwen2" || type == "qwen3");
  const auto own = [&](const char* key) { return metadata_[type + "." + key]; };
  const int64_t heads = own("attention.head_count").count();
  const int64_t depth = own("attention.key_length").count_or(own("embedding_length").count() / heads);

  metadata_["split.count"].require(metadata_["split.count"].number_or(1) <= 1);
  for (const char* key : {"attention.value_length", "rope.dimension_count"})
    own(key).require(own(key).count_or(depth) == depth);
  for (const char* key : {"expert_count", "attention.sliding_window", "attention.scale", "pooling_type"})
    own(key).require(own(key).number_or(0) == 0);
  own("rope.scaling.type").require(own("rope.scaling.type").text_or("none") == "none");
  for (const char* key : {"rope.scaling.factor", "rope.scale_linear"})
    own(key).require(own(key).number_or(0) == 0 || own(key).number() == 1);
  own("attention.causal").require(own("attention.causal").flag_or(true));

  nlohmann::json config = {
      {"model_type", type},
      {"num_hidden_layers", own("block_count").count()},
      {"hidden_size", own("embedding_length").count()},
      {"num_attention_heads", heads},
      {"num_key_value_heads", own("attention.head_count_kv").count_or(heads)},
      {"head_dim", depth},
      {"max_position_embeddings", own("context_length").count()},
      {"rms_norm_eps", own("attention.layer_norm_rms_epsilon").number()},
      {"rope_theta", own("rope.freq_base").number_or(10000)},
      {"tie_word_embeddings", true},  // unless the file has an output layer
      // llama.cpp reorders the rows of q and k for this architecture, so that the pairs are adjacent.
      {"rotates_adjacent_pairs", type == "llama"}};
  if (const Json first = metadata_["tokenizer.ggml.bos_token_id"]; !first.is_null())
    config["bos_token_id"] = first.index();
  for (const std::string kind : {"eos", "eot", "eom"}) {
    if (const Json end = metadata_["tokenizer.ggml." + kind + "_token_id"]; !end.is_null())
      config["eos_token_id"].push_back(end.index());
  }
  return Json::parse(config.dump(), path_);
}

pl::NamedTensors GgufModel::tensors(pl::Device device) const {
  pl::NamedTensors renamed;
  for (auto& [name, tensor] : pl::load_gguf(path_, pl::Loading::map, device)) {
    const std::string new_name = name_in_transformers(name);
    if (new_name.empty()) {
      throw std::runtime_error(path_.string() + ": it has the tensor '" + name +
                               "', which this example does not implement");
    }
    renamed[new_name] = std::move(tensor);
  }
  return renamed;
}

}  // namespace models
