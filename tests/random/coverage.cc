#include "tests/random/coverage.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

namespace plait::fuzz {
namespace {

// A launch has the schedule if its description has both phrases.
struct Schedule {
  const char* name;
  const char* phrase;
  const char* other_phrase = "";
};

constexpr const char* kThreaded = "threaded";
constexpr const char* kStreamed = "streamed stores";

// Every launch has one of these. A new kind of kernel needs a row here, and an opening that reaches it.
constexpr auto kKinds = std::to_array<Schedule>({
    {"elementwise", "elementwise"},
    {"reduction", "reduction"},
    {"scatter", "a scatter"},
    {"tiled product", "packed blocks"},
    {"direct convolution", "a direct convolution"},
    {"thin product along depth", "read once", "along the depth"},
    {"thin product across depth", "read once", "across the depth"},
    {"tiled attention", "online softmax", "register tiles"},
    {"single-query attention", "online softmax", "a query at a time"},
    {"chain", "of products over blocks"},
    {"scan along rows", "scan along rows"},
    {"scan down columns", "scan down columns"},
    {"call of LAPACK", "by LAPACK"},
    {"small matrices", "of small matrices"},
    {"sort of rows in lanes", "sorts a row in each of"},
    {"sort of single rows", "sorts a row at a time"},
    {"sort of blocks", "sorts blocks"},
    {"merge of groups of runs", "merges groups of"},
    {"merge of pairs of runs", "merges pairs of runs"},
    {"ties of a sort", "zeros and NaNs back"},
    {"Fourier transform", "a transform of length"},
    {"loop in a kernel", "a loop inside the kernel"},
});

constexpr auto kRefinements = std::to_array<Schedule>({
    {"reduction along rows", "reduction", " along rows"},
    {"reduction down columns", "reduction", " down columns"},
    {"split reduction", "long reduction is split"},
    {"split tiled product", "packed blocks", "split into chunks"},
    {"split thin product", "read once", "split into chunks"},
    {"split scan", "long scan is split"},
    {"transform along lines", "read along them and written along"},
    {"transform across lines", "read across them and written across"},
    {"transform by convolution", "as a convolution of length"},
    {"transposed tiles", "transposes in tiles"},
    {"interior and borders", "borders apart"},
    {"seams", "seams apart"},
    {"borders of a reduction", "reduction", "borders apart"},
    {"kept rows", "in scratch memory"},
    {"staged scatter operands", "a scatter", "operands staged"},
    {"convolution across rows", "a direct convolution", "through whole rows"},
    {"packed weights", "packed blocks", "read where they lie"},
    {"tiled product of bf16", "packed blocks", "dot instructions on bf16"},
    {"convolution of bf16", "a direct convolution", "dot instructions on bf16"},
    {"attention of bf16", "keys", "dot instructions on bf16"},
    {"thin product of bf16", "read once", "dot instructions on bf16"},
    {"tiled product of bytes", "packed blocks", "dot instructions on i8"},
    {"thin product of bytes", "read once", "dot instructions on i8"},
    {"product of i16", "dot instructions on i16"},
    {"product in scaled groups", "in scaled groups"},
    {"codes looked up", "looked up in a register"},
    {"pipeline", "a pipeline of"},
    {"pipeline with a reduction", "a pipeline of", "reduction"},
    {"pipeline with a product", "a pipeline of", "packed blocks"},
    {"wrapping pipeline", "a pipeline of", "that wrap around"},
    {"planar stages", "a pipeline of", "planar"},
    {"updates in one task", "of updates in one task"},
    {"disjoint updates", "update disjoint regions"},
    {"loop across lanes", "a loop inside the kernel", "problems at a time"},
    {"loop that updates memory", "a loop inside the kernel", "updated in memory"},
    {"prefetches", "prefetches"},
    {kStreamed, "past the cache"},
});

constexpr std::array kColumns = {"all",   "avx512", "avx2",     "neon",    "sse",
                                 "eager", "traced", "exported", "gradient"};
constexpr int kFirstOfVectors = 1, kFirstMode = 5;

std::vector<std::string> schedule_names() {
  std::vector<std::string> names;
  for (const Schedule& schedule : kKinds) names.emplace_back(schedule.name);
  for (const Schedule& schedule : kRefinements) names.emplace_back(schedule.name);
  names.emplace_back(kThreaded);
  return names;
}

// Some schedules need instructions that a kind of machine lacks, and the targets of exports have no VNNI or
// bf16.
bool can_meet(const std::string& name, const std::string& column) {
  const bool is_other_vectors = column == "avx2" || column == "neon" || column == "sse";
  if (name.ends_with("bf16")) return !is_other_vectors && column != "exported";
  if (name.ends_with("bytes")) return column != "sse" && column != "exported" && column != "gradient";
  if (name == "codes looked up") return !is_other_vectors;
  if (name.ends_with("i16")) return column != "neon";
  return name != kStreamed || column != "neon";
}

}  // namespace

void Coverage::add(const Program& program, const Outcome& outcome, bool was_threaded) {
  std::set<std::string> reached;
  if (was_threaded) reached.insert(kThreaded);
  for (const std::string& launch : outcome.launches) {
    const auto note = [&](const Schedule& schedule) {
      const bool has_it =
          absl::StrContains(launch, schedule.phrase) && absl::StrContains(launch, schedule.other_phrase);
      if (has_it) reached.insert(schedule.name);
      return has_it;
    };
    if (std::ranges::count_if(kKinds, note) == 0) unknown_.insert(launch);
    std::ranges::for_each(kRefinements, note);
  }
  for (const std::string& schedule : reached) {
    ++counts_[{schedule, kColumns.front()}];
    ++counts_[{schedule, kColumns[kFirstOfVectors + static_cast<int>(program.machine.vectors)]}];
    ++counts_[{schedule, kColumns[kFirstMode + static_cast<int>(program.mode)]}];
    if (program.is_differentiated) ++counts_[{schedule, kColumns.back()}];
  }
}

int64_t Coverage::count(const std::string& schedule, const std::string& column) const {
  const auto found = counts_.find({schedule, column});
  return found == counts_.end() ? 0 : found->second;
}

std::vector<std::string> Coverage::missed() const {
  std::vector<std::string> names = schedule_names();
  std::erase_if(names, [&](const std::string& name) { return count(name, kColumns.front()) > 0; });
  for (const std::string& launch : unknown_) names.push_back("no row of the table for: " + launch);
  return names;
}

std::vector<std::string> Coverage::missed_combinations() const {
  std::vector<std::string> missed;
  for (const std::string& name : schedule_names()) {
    for (const std::string column : kColumns) {
      if (can_meet(name, column) && count(name, column) == 0)
        missed.push_back(absl::StrCat(name, ", ", column));
    }
  }
  return missed;
}

std::string Coverage::table() const {
  std::string text = absl::StrFormat("%-26s", "Programs that reached");
  for (const char* column : kColumns) absl::StrAppendFormat(&text, "%9s", column);
  for (const std::string& name : schedule_names()) {
    absl::StrAppendFormat(&text, "\n%-26s", name);
    for (const char* column : kColumns) absl::StrAppendFormat(&text, "%9d", count(name, column));
  }
  return text + "\n";
}

}  // namespace plait::fuzz
