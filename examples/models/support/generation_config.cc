#include "examples/models/support/generation_config.h"

#include <initializer_list>

namespace models {
namespace {

void require_neutral(const Json& settings, std::initializer_list<const char*> keys, double neutral) {
  for (const char* key : keys) settings[key].require(settings[key].number_or(neutral) == neutral);
}

void require_unset(const Json& settings, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const Json value = settings[key];
    value.require(value.is_null() || (value.is_list() && value.elements().empty()));
  }
}

}  // namespace

SamplingOptions published_sampling(const Json& settings) {
  SamplingOptions options{.repetition_penalty = settings["repetition_penalty"].number_or(1)};
  if (!settings["do_sample"].flag_or(false)) return options;
  options.temperature = settings["temperature"].number_or(1);
  options.top_k = settings["top_k"].is_null() ? 50 : settings["top_k"].index();  // transformers' default
  options.top_p = settings["top_p"].number_or(1);
  return options;
}

void check_generation_settings(const Json& settings, bool samples) {
  require_neutral(settings, {"num_beams", "guidance_scale", "encoder_repetition_penalty"}, 1);
  require_neutral(settings,
                  {"no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "min_length", "min_new_tokens",
                   "penalty_alpha"},
                  0);
  require_unset(settings, {"bad_words_ids", "force_words_ids", "suppress_tokens", "begin_suppress_tokens",
                           "sequence_bias", "forced_bos_token_id", "forced_eos_token_id", "stop_strings",
                           "exponential_decay_length_penalty", "watermarking_config", "dola_layers"});
  settings["token_healing"].require(!settings["token_healing"].flag_or(false));
  if (!samples) return;
  require_neutral(settings, {"typical_p"}, 1);
  require_neutral(settings, {"min_p", "epsilon_cutoff", "eta_cutoff"}, 0);
  require_unset(settings, {"top_h"});
}

std::set<int64_t> end_tokens(const Json& settings, const Json& config) {
  const Json ends = (settings["eos_token_id"].is_null() ? config : settings)["eos_token_id"];
  std::set<int64_t> tokens;
  if (ends.is_null()) return tokens;
  for (const Json& end : ends.is_list() ? ends.elements() : std::vector{ends}) tokens.insert(end.index());
  return tokens;
}

}  // namespace models
