// Continues a prompt, or answers it, with a language model, and prints each token as it comes.
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

#include "examples/models/networks/language_model.h"
#include "examples/models/networks/perplexity.h"
#include "examples/models/networks/sampler.h"
#include "examples/models/support/chat.h"
#include "examples/models/support/command_line.h"
#include "examples/models/support/generation_config.h"
#include "examples/models/support/model_source.h"
#include "examples/models/support/tokenizer.h"

namespace models {
namespace {

using Tokens = std::vector<int64_t>;

constexpr const char* kUsage = R"(usage: plait_generate [OPTION]... MODEL PROMPT
MODEL is a folder, a .gguf file, or a name on huggingface.co such as openai-community/gpt2. A PROMPT of - is read
from the input.
  --revision NAME  a branch, a tag or a commit (main)
  -n COUNT         the most tokens to make (128)
  --temperature T  samples, or for 0 takes the likeliest token. This and the next three default to the model's own
  --top-k K        samples among the K likeliest tokens
  --top-p P        samples among the fewest tokens whose probabilities reach P
  --penalty R      for repeating a token; 1 is none
  --seed N         for sampling (0)
  --system TEXT    the system message, for a model with a chat template
  --raw            continues the prompt as it is, even if the model has a chat template
  --ignore-end     goes on past the token that ends a text
  --device NAME    cpu or cuda
  --dtype NAME     of the activations and the cache: f32, bf16 or f16
  --quantize-activations
                   rounds a prompt's input to each dense layer to 8 bits, as llama.cpp does for quantized weights
  --ids            takes the prompt as tokens' numbers, and prints numbers too. It needs no tokenizer
  --perplexity     only prints how well the model predicts the prompt, as in: --perplexity MODEL - < book.txt
  --window COUNT   the tokens that it sees at a time for that (512)
  --timings        reports speed, compiles and memory at the end
  --tokens         only prints the prompt's tokens
  --save FILE.npz  writes the arrays prompt, tokens and logits
)";

SamplingOptions sampling_options(const CommandLine& command, const SamplingOptions& defaults) {
  const bool starts_sampling =
      defaults.temperature == 0 && (command.has("--top-k") || command.has("--top-p"));
  return {.temperature = command.number("--temperature", starts_sampling ? 1.0 : defaults.temperature),
          .top_k = command.number("--top-k", defaults.top_k),
          .top_p = command.number("--top-p", defaults.top_p),
          .seed = command.number("--seed", defaults.seed),
          .repetition_penalty = command.number("--penalty", defaults.repetition_penalty)};
}

// What --timings reports.
class Stopwatch {
 public:
  void note_token() {
    const Clock::time_point now = Clock::now();
    seconds_.push_back(std::chrono::duration<double>(now - last_).count());
    last_ = now;
    const int64_t compiled = pl::counters().kernels_compiled;
    if (std::exchange(compiled_, compiled) != compiled) last_to_compile_ = seconds_.size();
  }

  void report(size_t prompt_length, const KvCache& cache) const {
    std::fprintf(stderr, "prompt: %zu tokens in %.3f s\n", prompt_length, seconds_.front());
    if (std::vector later(seconds_.begin() + 1, seconds_.end()); !later.empty()) {
      std::ranges::sort(later);
      std::fprintf(stderr, "decoding: %zu tokens, %.1f a second at the median\n", later.size(),
                   1 / later[later.size() / 2]);
    }
    std::fprintf(stderr, "compiled: %ld kernels, none after token %zu\n", compiled_, last_to_compile_);
    std::fprintf(stderr, "memory: %.1f MB at the peak, with a cache of %.1f MB\n", peak_bytes() / 1e6,
                 static_cast<double>(cache.nbytes()) / 1e6);
  }

 private:
  using Clock = std::chrono::steady_clock;

  static double peak_bytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmHWM:";) continue;
    double kibibytes = 0;
    status >> kibibytes;
    return 1024 * kibibytes;
  }

  Clock::time_point last_ = Clock::now();
  std::vector<double> seconds_;
  int64_t compiled_ = 0;
  size_t last_to_compile_ = 0;
};

Tensor as_tensor(const Tokens& tokens) { return pl::from_vector(tokens, {tokens.size()}); }

Tokens parse_ids(const std::string& text) {
  std::istringstream words(text);
  Tokens tokens;
  for (int64_t token = 0; !(words >> std::ws).eof(); tokens.push_back(token)) {
    if (!(words >> token) || token < 0)
      throw std::runtime_error("with --ids, PROMPT must hold tokens' numbers");
  }
  return tokens;
}

struct Prompt {
  Tokens tokens;
  std::string echo;                    // what the output starts with
  std::optional<Tokenizer> tokenizer;  // none with --ids
};

Prompt read_prompt(const CommandLine& command, const ModelSource& source) {
  std::string text = command.operands()[1];
  if (text == "-") text.assign(std::istreambuf_iterator<char>(std::cin), {});
  Prompt prompt;
  std::optional<std::string> chat_template;
  if (command.has("--ids")) {
    prompt.tokens = parse_ids(text);
  } else {
    const TokenizerConfig config = source.tokenizer_config();
    const Tokenizer& tokenizer = prompt.tokenizer.emplace(source.tokenizer(), config);
    malloc_trim(0);  // The file's tree was several times the size of the tokenizer.
    // Fetched for --raw too, so that a later run without it needs no network.
    const std::filesystem::path template_file = source.chat_template_file();
    if (!command.has("--raw") && !command.has("--perplexity"))
      chat_template = find_chat_template(template_file, config);
    if (chat_template) {
      prompt.tokens = tokenizer.encode(format_chat(*chat_template, config, command.text("--system"), text));
    } else {
      prompt.tokens = tokenizer.encode_with_start(text);
      prompt.echo = std::move(text);
    }
  }
  if (command.has("--system") && !chat_template) throw std::runtime_error("--system needs a chat template");
  return prompt;
}

void print_perplexity(const LanguageModel& model, const Prompt& text, int64_t window) {
  const Tokens start = text.tokenizer ? text.tokenizer->encode_with_start("") : Tokens();
  const auto [all, late] =
      measure_perplexity(model, text.tokens, window, start.empty() ? pl::none : std::optional(start.front()));
  std::printf("perplexity: %.4f over %ld tokens\n", all.value, all.tokens);
  std::printf("in the second half of each window: %.4f over %ld tokens\n", late.value, late.tokens);
}

void generate(const CommandLine& command) {
  Placement placement = command.placement();
  placement.quantizes_activations = command.has("--quantize-activations");
  check_sampling(sampling_options(command, {}));  // before anything is fetched
  const auto wanted = command.number<int64_t>("-n", 128);
  if (wanted < 1) throw std::runtime_error("-n must be 1 or more");

  const ModelSource source(command.operands()[0], command.text("--revision"));
  const Json config = source.config();
  check_language_model(config);
  const Prompt given = read_prompt(command, source);
  if (command.has("--tokens")) {
    for (const int64_t token : given.tokens) std::cout << token << "\n";
    return;
  }
  const auto load = [&] { return make_language_model(config, source.tensors(placement.device), placement); };
  const Json generation_config = source.generation_config();
  if (command.has("--perplexity")) {
    const std::unique_ptr<LanguageModel> model = load();
    return print_perplexity(*model, given,
                            command.number("--window", std::min<int64_t>(512, model->context())));
  }
  const Tokens prompt = given.tokens.empty() ? Tokens{config["bos_token_id"].index()} : given.tokens;

  const Json& settings = generation_config.is_null() ? config : generation_config;
  const SamplingOptions sampling = sampling_options(command, published_sampling(settings));
  check_generation_settings(settings, sampling.temperature != 0);
  Sampler sampler(sampling, placement.device);
  const std::set<int64_t> ends =
      command.has("--ignore-end") ? std::set<int64_t>() : end_tokens(settings, config);

  const std::unique_ptr<LanguageModel> model = load();
  // The last token is not fed back, so it needs no room.
  const int64_t count = std::clamp<int64_t>(model->context() - std::ssize(prompt) + 1, 1, wanted);
  KvCache cache = model->make_cache(std::ssize(prompt) + count - 1);

  const auto spell = [&](int64_t token) {
    return given.tokenizer ? std::string(given.tokenizer->bytes_of(token)) : std::to_string(token) + " ";
  };
  std::cout << given.echo << std::flush;
  Stopwatch stopwatch;
  TextStream stream;
  Tokens tokens, whole_text = prompt;
  pl::Tensors all_logits;
  bool has_ended = false;
  while (std::ssize(tokens) < count && !has_ended) {
    const Tensor logits =
        model->next_logits(tokens.empty() ? std::span(prompt) : std::span(tokens).last(1), cache);
    tokens.push_back(sampler.choose(logits, whole_text));
    whole_text.push_back(tokens.back());
    stopwatch.note_token();
    if (command.has("--save")) all_logits.push_back(logits);
    has_ended = ends.contains(tokens.back());
    if (!has_ended) std::cout << stream.add(spell(tokens.back())) << std::flush;
  }
  std::cout << stream.finish() << std::endl;

  if (!has_ended && count < wanted)
    std::cerr << "The model's context of " << model->context() << " tokens is full.\n";
  if (command.has("--timings")) stopwatch.report(prompt.size(), cache);
  if (const auto path = command.text("--save")) {
    pl::save_npz(
        *path, {{"prompt", as_tensor(prompt)}, {"tokens", as_tensor(tokens)}, {"logits", stack(all_logits)}});
  }
}

}  // namespace
}  // namespace models

int main(int argc, char** argv) {
  const models::Syntax syntax{
      .usage = models::kUsage,
      .switches = {"--raw", "--ignore-end", "--timings", "--tokens", "--quantize-activations", "--ids",
                   "--perplexity"},
      .options = {"--revision", "-n", "--temperature", "--top-k", "--top-p", "--penalty", "--seed",
                  "--system", "--device", "--dtype", "--save", "--window"},
      .fewest_operands = 2,
      .most_operands = 2};
  return run_program(argc, argv, syntax, models::generate);
}
