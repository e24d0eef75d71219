// One library with code for several CPUs.
#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "codegen/export/cpu_features.h"
#include "codegen/export/object.h"
#include "codegen/llvm/compile.h"
#include "codegen/llvm/cpu_target.h"
#include "runtime/settings.h"
#include "tests/export/c_programs.h"
#include "tests/export/samples.h"

namespace plait::export_test {
namespace {

namespace exporting = codegen::exporting;
using testing::HasSubstr, testing::ThrowsMessage;

bool is_on_x86() { return codegen::cpu_target().triple.starts_with("x86_64"); }

// Each target has its own instruction for this product, which an emulated CPU of an older kind would trap.
Function multiplies_bytes() {
  const Tensor weight = (arange(64 * 32).reshape({64, 32}) % 16).astype(i8).eval();
  return trace([&](const Tensor& x) { return matmul(x.astype(i32), weight.astype(i32)); }, {{i8, {32, 64}}});
}

// For an export `layer` of that function. It prints the first target, and then each that can be set.
constexpr const char* kListsTargets = R"(
#include "layer.h"
static int call(void) {
  static int8_t x[32 * 64];
  static int32_t y[32 * 32];
  static char workspace[1 << 20];
  CHECK(layer_workspace_bytes() <= sizeof workspace);
  memset(x, -3, sizeof x);
  memset(y, 0, sizeof y);
  const int status = layer(x, y, workspace, NULL);
  for (int i = 0; i < 32 * 32; ++i) CHECK(y[i] == (status == PLAIT_OK ? -3 * 64 * (i % 16) : 0));
  return status;
}
int main(int count, char** names) {
  CHECK(layer_open_weights("layer.weights.safetensors", PLAIT_CHECK_FULL) == PLAIT_OK);
  const char* const best = layer_target();
  CHECK(call() == (best == NULL ? PLAIT_ERROR_TARGET : PLAIT_OK));
  printf("%s:", best == NULL ? "none" : best);
  for (int i = 1; i < count; ++i) {
    const char* const before = layer_target();
    if (layer_set_target(names[i]) == PLAIT_OK) {
      CHECK(strcmp(layer_target(), names[i]) == 0 && call() == PLAIT_OK);
      printf(" %s", names[i]);
    } else {
      CHECK(layer_target() == before);
    }
  }
  CHECK(layer_set_target(NULL) == (best == NULL ? PLAIT_ERROR_TARGET : PLAIT_OK) && layer_target() == best);
})";

class Targets : public CPrograms {
 protected:
  void build_lister(const std::string& targets) const {
    multiplies_bytes().export_to(root(), "layer",
                                 {.target = targets, .shared_library = false, .weights_file = true});
    build(kListsTargets, "liblayer.a -lm");
  }
};

TEST_F(Targets, EachGivesTheBitsOfItsFunction) {
  if (!is_on_x86()) GTEST_SKIP() << "this is no x86-64 machine";
  const Tensor weight = random_tensor({64, 200}, bf16, 1);
  const Function function =
      trace([&](const Tensor& x) { return softmax(linear(x, weight).astype(f32)); }, {{bf16, {20, 200}}});
  function.export_to(
      root(), "layer",
      {.target = "x86-64-v3, x86-64-v2,host,x86-64-v4", .shared_library = false, .weights_file = true});
  EXPECT_LT(text_of("layer.weights.safetensors").size(), weight.nbytes() + 1000);
  setup = R"(CHECK(layer_open_weights("layer.weights.safetensors", PLAIT_CHECK_QUICK) == PLAIT_OK);
             CHECK(layer_set_target(getenv("TARGET")) == PLAIT_OK);)";
  build_caller(function, "layer", 1);
  const Tensors arguments = random_arguments(function, {});
  std::set<std::vector<std::byte>> distinct;
  for (const std::string target : {"x86-64-v2", "x86-64-v3", "x86-64-v4", "host"}) {
    if (!codegen::host_can_run(exporting::cpu_named(target))) continue;
    const runtime::ScopedSettings same_target({.cpu = target == "host" ? "" : target});
    const Tensors expected = function(arguments);
    toolchain.emulator = "TARGET=" + target;
    expect_same_bits(call(function, arguments, {}, expected, {.threads = 2}).outputs, expected);
    distinct.insert(expected[0].to_bytes());
  }
  // Otherwise this could not tell which code ran.
  if (codegen::host_can_run(codegen::cpu_target("x86-64-v3"))) {
    EXPECT_GT(distinct.size(), 1);
  }
}

TEST_F(Targets, MustBeOfOneArchitecture) {
  for (const auto& [list, complaint] :
       std::map<std::string, std::string>{{"x86-64-v3,aarch64", "different architectures"},
                                          {"x86-64-v3,sm_80", "'sm_80' is not a target"},
                                          {"x86-64-v3,", "'' is not a target"},
                                          {"i386", "'i386' is not a target"}}) {
    const ExportOptions options{.target = list};
    EXPECT_THAT([&] { multiplies_bytes().export_to(root(), "layer", options); },
                ThrowsMessage<Error>(HasSubstr(complaint)));
  }
}

TEST(TargetOrder, PutsWideVectorsAndThenDotInstructionsFirst) {
  const std::vector<std::vector<std::string>> orders = {
      {"sapphirerapids", "znver4", "cooperlake", "icelake-server", "cascadelake", "x86-64-v4", "alderlake",
       "x86-64-v3", "x86-64-v2"},
      {"neoverse-v1", "neoverse-n1", "aarch64"}};
  for (const std::vector<std::string>& order : orders) {
    for (size_t k = 0; k + 1 < order.size(); ++k) {
      const ir::Target better = exporting::cpu_named(order[k]), worse = exporting::cpu_named(order[k + 1]);
      EXPECT_TRUE(exporting::is_preferred(better, worse) && !exporting::is_preferred(worse, better))
          << order[k];
    }
  }
}

// The numbers are those of Intel's manual: leaf, subleaf, register and bit.
TEST(TargetFeatures, EachThatKernelsMayUseIsTested) {
  const std::map<std::string, std::array<uint32_t, 4>> places = {
      {"avx512vnni", {7, 0, 2, 11}}, {"avx512bf16", {7, 1, 0, 5}}, {"avxvnni", {7, 1, 0, 4}},
      {"avx512vbmi", {7, 0, 2, 1}},  {"gfni", {7, 0, 2, 8}},       {"avx512fp16", {7, 0, 3, 23}}};
  const auto is_tested = [](const std::string& features, const std::array<uint32_t, 4>& place) {
    const ir::Target target = codegen::describe_cpu("x86_64-unknown-linux-gnu", "x86-64-v4", features);
    return std::ranges::any_of(exporting::requirements_of(target).features,
                               [&](const PlaitFeatureBits& bits) {
                                 return bits.leaf == place[0] && bits.subleaf == place[1] &&
                                        bits.in == place[2] && (bits.mask >> place[3] & 1) != 0;
                               });
  };
  for (const auto& [feature, place] : places) {
    EXPECT_TRUE(is_tested("+" + feature, place)) << feature;
    EXPECT_FALSE(is_tested("", place)) << feature;
  }
  EXPECT_THAT(exporting::checked_cpu(exporting::cpu_named("znver4")).features, HasSubstr("-sse4a"));
  // That CPU also has SVE, for which there is no test.
  const exporting::CheckedCpu arm = exporting::checked_cpu(exporting::cpu_named("neoverse-v1"));
  EXPECT_EQ(arm.processor + arm.features, "generic+dotprod,+i8mm,+bf16");
}

TEST_F(Targets, AreThoseWhoseFeaturesLinuxReports) {
  if (!is_on_x86()) GTEST_SKIP() << "this is no x86-64 machine";
  std::ifstream cpuinfo("/proc/cpuinfo");
  const std::set<std::string> flags(std::istream_iterator<std::string>(cpuinfo), {});
  const std::vector<std::pair<std::string, std::vector<std::string>>> needs = {
      {"sapphirerapids", {"avx512_fp16", "avx_vnni"}},
      {"znver4", {"avx512_bf16", "avx512vbmi", "gfni"}},
      {"cascadelake", {"avx512_vnni"}},
      {"alderlake", {"avx_vnni", "gfni"}},
      {"x86-64-v2", {}}};
  std::string supported;
  for (const auto& [target, needed] : needs) {
    if (std::ranges::all_of(needed, [&](const std::string& flag) { return flags.contains(flag); }))
      supported += " " + target;
  }
  build_lister("x86-64-v2,alderlake,cascadelake,znver4,sapphirerapids");
  const std::string best = supported.substr(1, supported.find(' ', 1) - 1);
  EXPECT_EQ(
      shell("./program sapphirerapids znver4 cascadelake alderlake x86-64-v2 x86-64-v3 x86-64 ''").output,
      best + ":" + supported);
}

class EmulatedTargets : public Targets {
 protected:
  void SetUp() override {
    Targets::SetUp();
    require_emulators();
  }
};

TEST_F(EmulatedTargets, AnOlderX86GetsTheBestThatItSupports) {
  build_lister("x86-64-v2,x86-64-v3,x86-64-v4,alderlake");
  EXPECT_THAT(text_of("layer.h"), HasSubstr("supports: x86-64-v4, alderlake, x86-64-v3, x86-64-v2.\n"));
  const auto list_on = [&](const std::string& cpu) {
    return shell("qemu-x86_64 -cpu " + cpu + " ./program x86-64-v4 alderlake x86-64-v3 x86-64-v2 2>/dev/null")
        .output;
  };
  EXPECT_EQ(list_on("core2duo"), "none:");
  EXPECT_EQ(list_on("Nehalem"), "x86-64-v2: x86-64-v2");
  EXPECT_EQ(list_on("Haswell"), "x86-64-v3: x86-64-v3 x86-64-v2");
  EXPECT_EQ(list_on("Haswell,-xsave"), "x86-64-v2: x86-64-v2");
}

TEST_F(EmulatedTargets, AnArmCpuGetsTheDotInstructionsThatItHas) {
  toolchain.compiler = "aarch64-linux-gnu-gcc";
  build_lister("aarch64,neoverse-n1,neoverse-v1");
  EXPECT_EQ(shell("aarch64-linux-gnu-objdump -d liblayer.a | grep -q sdot").status, 0);
  const auto list_on = [&](const std::string& cpu) {
    return shell("qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu " + cpu +
                 " ./program neoverse-v1 neoverse-n1 aarch64")
        .output;
  };
  EXPECT_EQ(list_on("cortex-a53"), "aarch64: aarch64");
  EXPECT_EQ(list_on("neoverse-n1"), "neoverse-n1: neoverse-n1 aarch64");
  EXPECT_EQ(list_on("max"), "neoverse-v1: neoverse-v1 neoverse-n1 aarch64");
}

}  // namespace
}  // namespace plait::export_test
