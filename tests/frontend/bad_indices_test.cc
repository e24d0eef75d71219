// An index out of range is an error of the results that depend on it, and of nothing else.
#include <filesystem>
#include <limits>
#include <sstream>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/frontend/expectations.h"
#include "tests/runtime/scratch_folder.h"

namespace plait {
namespace {

constexpr const char* kComplaint = "the index 7 is out of range for an axis of extent 5";

Tensor bad_rows() { return take(counting({5, 2}), tensor({0, 7})); }

TEST(BadIndex, NamesItsOpAndLineAtEachRead) {
  const int line = __LINE__ + 1;
  const Tensor y = take(counting({5}), tensor({0, 7})) + 1;
  const std::string message = absl::StrCat(":", line, ": take: ", kComplaint);
  EXPECT_REFUSED(IndexError, message, y.to_vector<float>());
  EXPECT_NO_THROW(y.eval());
  EXPECT_REFUSED(IndexError, message, y.to_vector<float>());
  EXPECT_REFUSED(IndexError, message, y.data<float>());
  EXPECT_REFUSED(IndexError, message, y.storage());
  EXPECT_REFUSED(IndexError, message, y.flip(0).to_bytes());
  EXPECT_REFUSED(IndexError, message, y[0].item<float>());
  EXPECT_REFUSED(IndexError, message, std::ostringstream() << y);
}

TEST(BadIndex, IsAnyOutsideTheAxis) {
  const Tensor x = counting({5});
  using Limits = std::numeric_limits<int64_t>;
  for (const int64_t index : {int64_t{5}, int64_t{-6}, int64_t{1} << 32, Limits::max(), Limits::min()})
    EXPECT_REFUSED(IndexError, absl::StrCat("the index ", index, " "), x[tensor({index})].item<float>());
  EXPECT_REFUSED(IndexError, "out of range", x[tensor({~uint64_t{0}})].item<float>());
  EXPECT_TRUE(holds(x[tensor({-5, 4})], {0, 4}));
}

TEST(BadIndex, IsFoundWhereEveryElementIsTheSame) {
  EXPECT_REFUSED(IndexError, kComplaint, take(ones({5}), tensor({7})).item<float>());
  EXPECT_REFUSED(IndexError, kComplaint, take(counting({2}).expand({5, 2}), tensor({7})).to_bytes());
  EXPECT_REFUSED(IndexError, "extent 1", take(counting({1}), tensor({7})).item<float>());
}

TEST(BadIndex, SparesTheOtherResultsOfItsKernel) {
  const Tensor x = counting({5}), good = take(x, tensor({1, 2})), bad = take(x, tensor({7, 2}));
  const Tensor both = good + bad;
  eval(good, bad, both);
  EXPECT_TRUE(holds(good, {1, 2}));
  EXPECT_TRUE(holds(x, {0, 1, 2, 3, 4}));
  EXPECT_REFUSED(IndexError, kComplaint, both.to_bytes());
}

TEST(BadIndex, IsInheritedByLaterResults) {
  const Tensor bad = bad_rows().eval();
  const Tensor later = (copy(bad).t() * 2).eval().sum();
  const Tensor unrelated = counting({3}) + 1;
  eval(later, unrelated);
  EXPECT_REFUSED(IndexError, kComplaint, later.item<float>());
  EXPECT_REFUSED(IndexError, kComplaint, nonzero(bad));
  EXPECT_TRUE(holds(unrelated, {1, 2, 3}));
}

TEST(BadIndex, InAScatterHarmsNoOlderValue) {
  const Tensor x = copy(counting({5, 1024}));
  EXPECT_REFUSED(IndexError, kComplaint, scatter_add(x, arange(2) * 7, 1).to_bytes());
  EXPECT_TRUE(equal(x, counting({5, 1024})));
}

TEST(BadIndex, IsNoPositionInATailOrAPad) {
  const runtime::ScopedSettings settings({.check = true});
  // Where the indices are not read, they would come to 100.
  const Tensor chosen = take(counting({5}), full({37}, 97, i64).eval() * -1 + 100);
  EXPECT_EQ(chosen.sum().item<float>(), 111);
  EXPECT_EQ(pad(chosen, {{20, 30}}).eval().sum().item<float>(), 111);
  EXPECT_EQ(concat({chosen, counting({2}), chosen}).eval().sum().item<float>(), 223);
}

TEST(BadIndex, IsTheSameUnfusedAndChecked) {
  for (const bool fuse : {false, true}) {
    const runtime::ScopedSettings settings({.fuse = fuse, .check = true});
    EXPECT_REFUSED(IndexError, kComplaint, (bad_rows() + 1).to_bytes());
  }
}

using BadIndexInAFile = runtime::ScratchFolder;

TEST_F(BadIndexInAFile, IsNeverSaved) {
  const std::filesystem::path path = root() / "saved";
  for (const Tensor& bad : {bad_rows(), bad_rows().eval()}) {
    EXPECT_REFUSED(IndexError, kComplaint, save_npy(path, bad));
    EXPECT_REFUSED(IndexError, kComplaint, save_npz(path, {{"x", bad}}));
    EXPECT_REFUSED(IndexError, kComplaint, save_safetensors(path, {{"x", bad}}));
  }
  EXPECT_TRUE(std::filesystem::is_empty(root()));
}

TEST(BadIndex, CostsOtherPlansNothing) {
  EXPECT_THAT(dump({bad_rows()}, Stage::plan), testing::HasSubstr("status"));
  const Tensor x = counting({5});
  EXPECT_THAT(dump({interpolate(x, {9}) + 1}, Stage::plan), testing::Not(testing::HasSubstr("status")));
}

}  // namespace
}  // namespace plait
