// How a model's publisher says to choose its tokens, and where its texts end.
#pragma once

#include <cstdint>
#include <set>

#include "examples/models/networks/json.h"
#include "examples/models/networks/sampler.h"

namespace models {

// `settings` is generation_config.json, or config.json for a model that has none.
SamplingOptions published_sampling(const Json& settings);
// Throws for a setting that would change the text, and that Sampler lacks. Some matter only when sampling.
void check_generation_settings(const Json& settings, bool samples);
std::set<int64_t> end_tokens(const Json& settings, const Json& config);

}  // namespace models
