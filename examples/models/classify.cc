// Says what an image shows, with a ResNet that timm published.
#include <algorithm>
#include <cstdio>
#include <fstream>

#include "examples/models/networks/resnet.h"
#include "examples/models/support/command_line.h"
#include "examples/models/support/image.h"
#include "examples/models/support/model_files.h"

namespace models {
namespace {

constexpr const char* kUsage = R"(usage: plait_classify [OPTION]... IMAGE [MODEL]
MODEL is a folder, or a name on huggingface.co. The default is timm/resnet18.a1_in1k.
  --revision NAME  a branch, a tag or a commit (main)
  --top COUNT      how many classes to show (5)
  --labels FILE    the classes' names, one a line; else those in config.json, if it has any
  --device NAME    cpu or cuda
  --dtype NAME     f32, bf16 or f16
  --save FILE.npz  writes the arrays input and logits
)";

std::vector<std::string> read_labels(const std::optional<std::string>& path, const Json& config) {
  std::vector<std::string> labels;
  if (path) {
    std::ifstream file(*path);
    for (std::string line; std::getline(file, line);) labels.push_back(line);
    if (labels.empty()) throw std::runtime_error(*path + ": cannot read any labels from it");
  } else if (config["label_names"].is_list()) {
    for (const Json& name : config["label_names"].elements()) labels.push_back(name.text());
  }
  return labels;
}

void classify(const CommandLine& command) {
  const Placement placement = command.placement();
  const auto shown = command.number<int64_t>("--top", 5);
  if (shown < 1) throw std::runtime_error("--top must be 1 or more");
  const Tensor image = read_image(command.operands()[0]);

  const ModelFiles files(command.operands().size() > 1 ? command.operands()[1] : "timm/resnet18.a1_in1k",
                         command.text("--revision"));
  const Json config = Json::read(files.get("config.json"));
  check_resnet(config);
  const std::vector<std::string> labels = read_labels(command.text("--labels"), config);
  const Tensor input =
      preprocess(image, config["pretrained_cfg"]).unsqueeze(0).astype(placement.dtype).eval();

  const Weights weights(pl::load_safetensors(files.get_weights(), pl::Loading::map), placement);
  const Tensor logits = resnet(input.to(placement.device), weights)[0].astype(pl::f32).eval();
  if (!labels.empty() && std::ssize(labels) != logits.size(0)) {
    throw std::runtime_error("there are " + std::to_string(labels.size()) + " labels for " +
                             std::to_string(logits.size(0)) + " classes");
  }
  const auto [best, classes] = topk(softmax(logits), std::min(shown, logits.size(0)));
  const std::vector<double> probabilities = best.to_vector<double>();
  const std::vector<size_t> numbers = classes.to_vector<size_t>();
  for (size_t rank = 0; rank < numbers.size(); ++rank) {
    const std::string name =
        labels.empty() ? "class " + std::to_string(numbers[rank]) : labels[numbers[rank]];
    std::printf("%5.1f%%  %s\n", 100 * probabilities[rank], name.c_str());
  }
  if (const auto path = command.text("--save")) pl::save_npz(*path, {{"input", input}, {"logits", logits}});
}

}  // namespace
}  // namespace models

int main(int argc, char** argv) {
  const models::Syntax syntax{.usage = models::kUsage,
                              .options = {"--revision", "--top", "--labels", "--device", "--dtype", "--save"},
                              .fewest_operands = 1,
                              .most_operands = 2};
  return run_program(argc, argv, syntax, models::classify);
}
