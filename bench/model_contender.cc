// plait's side of bench/compare-models. Its argument is the device, cpu or cuda. It obeys the commands that
// model_comparison/peer.py describes, and:
//
//   load FILE.gguf       loads a language model from that
//   quantize 0|1         whether the models that are loaded from now on quantize their activations
//   read BYTES THREADS   replies with the bytes that the machine reads in a second
//   peak                 replies with the most bytes that this process has had resident
//   graphs               replies with the CUDA graphs that it has launched
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <sstream>

#include "bench/cuda_libraries.h"
#include "bench/limits.h"
#include "examples/models/networks/gguf_model.h"
#include "examples/models/networks/language_model.h"
#include "examples/models/networks/resnet.h"

namespace models {
namespace {

constexpr int64_t kShortPrompt = 16;

// The median seconds of `count` calls.
template <class Work>
double time_calls(int64_t count, Work work) {
  std::vector<double> seconds;
  for (int64_t call = 0; call < count; ++call) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return seconds.at(seconds.size() / 2);
}

int64_t peak_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  int64_t kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

class Contender {
 public:
  explicit Contender(pl::Device device) : placement_{.device = device} {}

  double obey(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command >> std::ws;
    if (command == "load") return time_calls(1, [&] { load(line.substr(words.tellg())); });
    int64_t first = 0, second = 0;
    words >> first >> second;
    if (command == "quantize") return time_calls(1, [&] { placement_.quantizes_activations = first != 0; });
    if (command == "peak") return static_cast<double>(peak_bytes());
    if (command == "graphs") return static_cast<double>(pl::counters().graphs_launched);
    if (command == "read") return pl::bench::MemoryProbe(first, static_cast<int>(second)).read_rate();
    if (command == "prefill" && model_) return prefill(first);
    if (command == "decode" && model_) return decode(first);
    if (command == "logit" && model_) return largest_logit(first);
    if (command == "classify" && classifier_) return classify(first, second);
    throw std::runtime_error("cannot obey '" + line + "'");
  }

 private:
  void load(const std::filesystem::path& path) {
    if (path.extension() == ".gguf") {
      const GgufModel file(path);
      model_ = make_language_model(file.config(), file.tensors(placement_.device), placement_);
      return;
    }
    const Json config = Json::read(path / "config.json");
    if (config["pretrained_cfg"].is_null()) {
      model_ = make_language_model(config, pl::load_safetensors(path, pl::Loading::map), placement_);
    } else {
      classifier_.emplace(pl::load_safetensors(path, pl::Loading::map), placement_);
    }
  }

  int64_t feed(int64_t first, int64_t count, KvCache& cache) const {
    std::vector<int64_t> tokens(count);
    std::iota(tokens.begin(), tokens.end(), first);
    return model_->next_logits(tokens, cache).argmax().item<int64_t>();
  }

  double prefill(int64_t count) const {
    return time_calls(1, [&] {
      KvCache cache = model_->make_cache(count);
      feed(0, count, cache);
    });
  }

  double decode(int64_t count) const {
    KvCache cache = model_->make_cache(kShortPrompt + count);
    int64_t token = feed(0, kShortPrompt, cache);
    return time_calls(count, [&] { token = feed(token, 1, cache); });
  }

  double largest_logit(int64_t count) const {
    KvCache cache = model_->make_cache(kShortPrompt + count);
    int64_t token = feed(0, kShortPrompt, cache);
    for (int64_t step = 1; step < count; ++step) token = feed(token, 1, cache);
    return model_->next_logits({&token, 1}, cache).max().item<double>();
  }

  double classify(int64_t batch, int64_t calls) const {
    const Tensor images = pl::randn({batch, 3, 224, 224}).to(placement_.device).eval();
    return time_calls(calls, [&] {
      resnet(images, *classifier_).eval();
      pl::synchronize(placement_.device);
    });
  }

  Placement placement_;
  std::unique_ptr<LanguageModel> model_;
  std::optional<Weights> classifier_;
};

}  // namespace
}  // namespace models

int main(int argc, char** argv) try {
  const std::string device = argc == 2 ? argv[1] : "";
  if (device != "cpu" && device != "cuda") throw std::runtime_error("the argument is cpu or cuda");
  models::Contender contender(device == "cpu" ? plait::cpu : plait::cuda_device());
  const std::string libraries =
      device == "cpu" ? "" : " with " + plait::bench::describe_cuda_libraries(plait::cuda_device());
  std::cout << std::setprecision(12) << "plait" << libraries << std::endl;
  for (std::string line; std::getline(std::cin, line);) std::cout << contender.obey(line) << std::endl;
} catch (const std::exception& error) {
  std::cerr << "plait_model_contender: " << error.what() << "\n";
  return 1;
}
