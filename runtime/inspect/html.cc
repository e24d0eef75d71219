// The data of the page, as page/page.js describes it. Nothing from the program is ever markup: it is all in
// JSON strings, which the script shows as text.
#include <functional>
#include <map>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "runtime/errors.h"
#include "runtime/inspect/describe.h"
#include "runtime/inspect/diagram.h"
#include "runtime/inspect/documents.h"
#include "runtime/inspect/excerpt.h"
#include "runtime/inspect/outline.h"
#include "runtime/inspect/page.h"
#include "runtime/inspect/printable.h"

namespace plait::runtime {
namespace {

template <class Range, class ToJson>
std::string json_array(const Range& range, ToJson to_json) {
  const auto append = [&](std::string* text, const auto& element) {
    absl::StrAppend(text, to_json(element));
  };
  return absl::StrCat("[", absl::StrJoin(range, ",", append), "]");
}

std::string json_object(std::initializer_list<std::pair<const char*, std::string>> members) {
  const auto append = [](std::string* text, const auto& member) {
    absl::StrAppend(text, "\"", member.first, "\":", member.second);
  };
  return absl::StrCat("{", absl::StrJoin(members, ",", append), "}\n");
}

class PageData {
 public:
  explicit PageData(const Subject& subject) : subject_(subject), account_(subject) {
    for (const auto& [path, lines] : account_.lines()) file_numbers_.emplace(path, file_numbers_.size());
  }

  std::string json() const {
    std::vector<std::string> launches;
    for (int index = 0; index < std::ssize(subject_.plan.launches); ++index)
      launches.push_back(launch(index));
    return json_object({
        {"summary", json_string(account_.summary())},
        {"files",
         json_array(account_.lines(), [&](const auto& each) { return file(each.first, each.second); })},
        {"steps", steps(outline(subject_, account_))},
        {"launches", json_array(launches, std::identity())},
        {"boxes", json_array(draw(subject_, account_), [&](const Box& each) { return box(each); })},
        {"kernels", json_array(subject_.plan.kernels, [&](const ir::Kernel& each) { return kernel(each); })},
    });
  }

 private:
  std::string line(std::string_view path, int number) const {
    return absl::StrCat("\"", file_numbers_.at(path), ":", number, "\"");
  }

  std::string file(std::string_view path, const std::set<int>& wanted) const {
    const std::map<int, std::string>* names = account_.item_names(path);
    const Excerpt quoted = names != nullptr ? Excerpt{*names} : excerpt(path, wanted, subject_.provenance);
    const auto numbered = [](const auto& each) {
      return absl::StrCat("[", each.first, ",", json_string(each.second), "]");
    };
    return json_object({{"name", json_string(account_.file_name(path))},
                        {"path", json_string(printable(path))},
                        {"named", names != nullptr ? "true" : "false"},
                        {"trouble", json_string(quoted.trouble)},
                        {"lines", json_array(quoted.lines, numbered)}});
  }

  std::string steps(const std::vector<OutlineItem>& items) const {
    return json_array(items, [&](const OutlineItem& item) {
      if (item.launch) return json_object({{"launch", absl::StrCat(*item.launch)}});
      const auto fact = [](const auto& each) {
        return absl::StrCat("[", json_string(each.first), ",", json_string(each.second), "]");
      };
      return json_object({{"title", json_string(item.title)},
                          {"line", item.line == nullptr ? "null" : line(item.line->file, item.line->line)},
                          {"facts", json_array(item.facts, fact)},
                          {"steps", steps(item.inside)}});
    });
  }

  std::string launch(int index) const {
    const ir::Launch& launch = subject_.plan.launches[index];
    const LaunchAccount words = account_.of_launch(index);
    std::vector<std::string> lines;
    for (const auto& [path, numbers] : account_.lines_of(launch)) {
      for (const int number : numbers) lines.push_back(line(path, number));
    }
    return json_object({{"kernel", launch.kernel == ir::kNoKernel ? "null" : absl::StrCat(launch.kernel)},
                        {"title", json_string(words.title)},
                        {"source", json_string(words.source)},
                        {"reads", json_string(words.reads)},
                        {"writes", json_string(words.writes)},
                        {"schedule", json_string(words.schedule)},
                        {"reasons", json_array(words.reasons, json_string)},
                        {"lines", json_array(lines, std::identity())}});
  }

  std::string box(const Box& box) const {
    const ir::Node& node = subject_.graph[box.node];
    return json_object({{"launch", absl::StrCat(box.launch)},
                        {"node", absl::StrCat(box.node)},
                        {"op", json_string(name(node.op))},
                        {"label", json_string(box.label)},
                        {"type", json_string(account_.type_of(node))},
                        {"detail", json_string(box.detail)},
                        {"line", box.line == nullptr ? "null" : line(box.line->file, box.line->line)},
                        {"stored", box.is_stored ? "true" : "false"},
                        {"sources", json_array(box.sources, std::identity())}});
  }

  std::string kernel(const ir::Kernel& kernel) const {
    const auto with_code = [&](const char* language, Stage stage) {
      const std::string code =
          describe(kernel, &kernel - subject_.plan.kernels.data(), subject_.target, stage);
      return json_object({{"ir", json_string(to_string(kernel))},
                          {"language", json_string(language)},
                          {"code", json_string(code)}});
    };
    if (!subject_.target.is_gpu()) return with_code("LLVM IR", Stage::llvm);
    try {
      return with_code("PTX", Stage::ptx);
    } catch (const DeviceFailure&) {
      return with_code("CUDA C++ (PTX needs NVRTC)", Stage::cuda);
    }
  }

  const Subject& subject_;
  Account account_;
  std::map<std::string_view, size_t> file_numbers_;
};

}  // namespace

std::string to_html(const Subject& subject) {
  return std::string(kPageBeforeData).append(PageData(subject).json()).append(kPageAfterData);
}

}  // namespace plait::runtime
