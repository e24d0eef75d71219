// The diagram, and what a page may quote. tests/page/ opens pages in a browser, and gives dot to Graphviz.
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "frontend/engine/evaluate.h"
#include "frontend/function/state.h"
#include "runtime/inspect/describe.h"
#include "runtime/inspect/diagram.h"
#include "runtime/inspect/excerpt.h"
#include "runtime/inspect/printable.h"
#include "tests/support/random_tensor.h"

namespace plait::runtime {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre, testing::HasSubstr, testing::Not, testing::Pair;

// Such as "0 exp -> 1 add", with each end's launch.
std::vector<std::string> edges_of(const Tensor& result) {
  detail::Node* const node = detail::TensorAccess::node(result);
  const ir::Target target = named_target("");
  const detail::Forecast work = detail::forecast({&node, 1}, target);
  const Subject subject = plan_evaluation(work.program, target, {});
  const std::vector<Box> boxes = draw(subject, Account(subject));
  const auto name = [](const Box& box) { return std::to_string(box.launch) + " " + box.label; };
  std::vector<std::string> edges;
  for (const Box& box : boxes) {
    for (const int source : box.sources) edges.push_back(name(boxes[source]) + " -> " + name(box));
  }
  return edges;
}

TEST(Diagram, NumbersAreInLabels) {
  EXPECT_THAT(edges_of(0.5 - random_tensor({8})), ElementsAre("0 input 0 -> 0 sub(0.5, ·)"));
}

TEST(Diagram, ASplitReductionContinues) {
  EXPECT_THAT(edges_of(sqrt(random_tensor({1 << 20}).sum())),
              ElementsAre("0 input 0 -> 0 sum", "0 sum -> 1 sum", "1 sum -> 1 sqrt"));
}

TEST(Diagram, AnUpdateIsItsBaseAndThenItsValue) {
  Tensor x = exp(random_tensor({8, 8}));
  x.set(0, abs(random_tensor({8})));
  EXPECT_THAT(edges_of(x), ElementsAre("0 input 0 -> 0 exp", "0 exp -> 0 update", "1 input 1 -> 1 abs",
                                       "0 update -> 1 update", "1 abs -> 1 update"));
}

TEST(Printable, KeepsValidTextAndReplacesTheRest) {
  EXPECT_EQ(printable("a\t\"\\<é€😀"), "a\t\"\\<é€😀");
  // Controls, a stray byte, a cut-off character, an overlong one, a surrogate, and one past the last.
  for (const std::string bad : {"\n", "\x1b", "\x7f", "\xc2\x9b", "\xff", "\xe2\x82", "\xc0\xbc",
                                "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    std::string replaced;
    for (size_t byte = 0; byte < bad.size(); ++byte) replaced += "\ufffd";
    EXPECT_EQ(printable("a" + bad), "a" + replaced);
    EXPECT_EQ(printable(bad + "z"), replaced + "z");
  }
  EXPECT_EQ(printable("aé€", 2), "aé…");
}

// Works in root/project, which has root/outside.cc beside it.
class Sources : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "plait-sources-XXXXXX";
    root_ = mkdtemp(pattern.data());
    fs::create_directory(root_ / "project");
    fs::create_directory(root_ / "project2");
    fs::current_path(root_ / "project");
    for (const char* name : {"inside.cc", "notes.txt", "../outside.cc", "../project2/beside.cc"})
      std::ofstream(name) << "the_content\r\n";
  }
  void TearDown() override {
    fs::current_path(before_);
    fs::remove_all(root_);
  }

  static bool is_quoted(const std::string& path, Provenance provenance) {
    const Excerpt found = excerpt(path, {1}, provenance);
    EXPECT_EQ(found.trouble.empty(), !found.lines.at(1).empty()) << path;
    return found.lines.at(1) == "the_content";
  }

 private:
  fs::path before_ = fs::current_path();
  fs::path root_;
};

TEST_F(Sources, AGraphFileReachesOnlySourcesInTheCurrentFolder) {
  fs::create_symlink("../outside.cc", "link.cc");
  fs::create_symlink("notes.txt", "notes.cc");
  EXPECT_TRUE(is_quoted("inside.cc", Provenance::graph_file));
  EXPECT_TRUE(is_quoted(fs::absolute("inside.cc"), Provenance::graph_file));
  for (const char* path : {"notes.txt", "../outside.cc", "../project2/beside.cc", "link.cc", "notes.cc"}) {
    EXPECT_FALSE(is_quoted(path, Provenance::graph_file)) << path;
    EXPECT_TRUE(is_quoted(path, Provenance::this_process)) << path;
  }
}

TEST_F(Sources, OnlyRegularFilesAreRead) {
  ASSERT_EQ(mkfifo("pipe.cc", 0600), 0);
  for (const char* path : {"pipe.cc", ".", "missing.cc", ""})
    EXPECT_FALSE(is_quoted(path, Provenance::this_process));
}

TEST_F(Sources, OnlyLinesNearTheWantedOnesAreQuoted) {
  std::ofstream file("long.cc");
  for (int line = 1; line <= 100; ++line) file << line << "\n";
  file.close();
  const Excerpt found = excerpt("long.cc", {2, 50, 200}, Provenance::this_process);
  EXPECT_EQ(found.lines.size(), 10 + 17 + 1);
  EXPECT_THAT(found.lines,
              testing::IsSupersetOf({Pair(10, "10"), Pair(42, "42"), Pair(58, "58"), Pair(200, "")}));
  EXPECT_THAT(found.trouble, HasSubstr("fewer lines"));
}

TEST_F(Sources, ATracedFunctionIsTrustedAndAParsedOneIsNot) {
  const auto body = [](const Tensors& in) {
#line 1 "../outside.cc"
    return Tensors{exp(in[0])};
#line 1000 "tests/inspect/documents_test.cc"
  };
  const Function traced = trace(body, {{f32, {8}}});
  EXPECT_THAT(traced.dump(plait::Stage::html), HasSubstr("the_content"));
  const std::string page = Function::parse(traced.dump()).dump(plait::Stage::html);
  EXPECT_THAT(page, HasSubstr("outside.cc"));
  EXPECT_THAT(page, Not(HasSubstr("the_content")));
}

}  // namespace
}  // namespace plait::runtime
