#include "runtime/cache/disk_cache.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <vector>

#include <absl/strings/escaping.h>

#include "codegen/build_id.h"
#include "tests/runtime/scratch_folder.h"

namespace plait::runtime {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kBlock = 4096;

codegen::Digest key(int number) { return codegen::digest({std::to_string(number)}); }
std::string code(int number) { return "code " + std::to_string(number); }

class DiskCacheTest : public ScratchFolder {
 protected:
  fs::path folder() const { return root() / "cache"; }
  DiskCache cache() const { return {folder(), 8 * kBlock}; }

  void write(int number) const { cache().write(key(number), code(number)); }
  bool has(int number) const {
    const std::optional<std::string> found = cache().read(key(number));
    EXPECT_EQ(found.value_or(code(number)), code(number));
    return found.has_value();
  }

  fs::path file(int number, const std::string& suffix = ".kernel") const {
    return folder() / (absl::BytesToHexString({key(number).data(), sizeof(codegen::Digest)}) + suffix);
  }
  int file_count() const { return static_cast<int>(std::distance(fs::directory_iterator(folder()), {})); }
  static void age(const fs::path& path, int hours) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }
};

TEST(Identity, DigestsKeepTheirPartsApart) {
  EXPECT_EQ(codegen::digest({"ab", "c"}), codegen::digest({"ab", "c"}));
  EXPECT_NE(codegen::digest({"ab", "c"}), codegen::digest({"a", "bc"}));
}

TEST(Identity, EachLoadedObjectHasItsOwnBuildId) {
  const std::string own = codegen::build_id(&kBlock);
  EXPECT_GE(own.size(), 16U);
  EXPECT_NE(own, codegen::build_id(stdout));
  EXPECT_EQ(codegen::build_id(&own), "");
}

TEST_F(DiskCacheTest, NoticesDamageToAnyByteAndAnyTruncation) {
  EXPECT_FALSE(has(1));
  write(1);
  const auto size = static_cast<int>(fs::file_size(file(1)));
  for (int position = 0; position < size; ++position) {
    ASSERT_TRUE(has(1));
    std::fstream stream(file(1));
    const auto byte = static_cast<char>(stream.seekg(position).get() ^ 1);
    stream.seekp(position).put(byte).flush();
    ASSERT_FALSE(has(1)) << position;
    write(1);
    fs::resize_file(file(1), position);
    ASSERT_FALSE(has(1)) << position;
    write(1);
  }
  fs::rename(file(1), file(2));
  EXPECT_FALSE(has(2));
}

TEST_F(DiskCacheTest, TrustsNothingThatOthersCanWrite) {
  for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    write(1);
    ASSERT_TRUE(has(1));
    fs::permissions(folder(), others, fs::perm_options::add);
    write(2);
    EXPECT_FALSE(has(1) || fs::exists(file(2)));
    fs::permissions(folder(), fs::perms::owner_all);
    fs::permissions(file(1), others, fs::perm_options::add);
    EXPECT_FALSE(has(1));
  }
}

TEST_F(DiskCacheTest, TrustsNothingThatOthersOwn) {
  write(1);
  if (chown(file(1).c_str(), geteuid() + 1, -1) != 0) GTEST_SKIP() << "only root can give a file away";
  EXPECT_FALSE(has(1));
  write(1);
  EXPECT_TRUE(has(1));
  ASSERT_EQ(chown(folder().c_str(), geteuid() + 1, -1), 0);
  EXPECT_FALSE(has(1));
}

TEST_F(DiskCacheTest, FollowsNoLinkAndWaitsForNoPipe) {
  write(1);
  fs::create_directory_symlink(folder(), root() / "link");
  EXPECT_FALSE(DiskCache{root() / "link"}.read(key(1)) || DiskCache{root() / "link/"}.read(key(1)));

  const fs::path outside = root() / "outside";
  fs::rename(file(1), outside);
  const auto size = fs::file_size(outside);
  fs::create_symlink(outside, file(1));
  fs::remove(folder() / "plait.usage");
  fs::create_symlink(outside, folder() / "plait.usage");
  ASSERT_EQ(mkfifo(file(2).c_str(), 0600), 0);
  EXPECT_FALSE(has(1) || has(2));
  write(1);
  write(2);
  EXPECT_TRUE(has(1) && has(2) && fs::file_size(outside) == size);
}

TEST_F(DiskCacheTest, AFailedWriteLeavesNothing) {
  write(1);
  fs::create_directory(file(2));
  write(2);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{20, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full);
  write(3);
  setrlimit(RLIMIT_FSIZE, &before);
  cache().write(key(4), std::string(9 * kBlock, 'x'));
  EXPECT_TRUE(has(1) && !has(2) && !has(3) && !has(4));
  EXPECT_EQ(file_count(), 3);
}

TEST_F(DiskCacheTest, AReadOnlyFolderStillServes) {
  write(1);
  fs::permissions(folder(), fs::perms::owner_write, fs::perm_options::remove);
  write(2);
  EXPECT_TRUE(has(1));
  EXPECT_EQ(has(2), geteuid() == 0);
  fs::permissions(folder(), fs::perms::owner_all);
}

TEST_F(DiskCacheTest, EvictsTheLeastRecentlyUsed) {
  for (int number = 0; number < 8; ++number) {
    write(number);
    age(file(number), 100 - number);
  }
  ASSERT_TRUE(has(0));
  write(8);
  for (int number = 0; number <= 8; ++number) EXPECT_EQ(has(number), number != 1 && number != 2) << number;
}

TEST_F(DiskCacheTest, ScansOnlyWhenFullAndRemovesOnlyItsOwn) {
  write(0);
  const fs::path abandoned = file(100, ".1-1.part");
  const std::vector<fs::path> kept = {folder() / "notes.kernel", file(101, ".txt"), file(102, ".1-1.part")};
  for (const fs::path& path : {abandoned, kept[0], kept[1], kept[2]}) put(path, "x");
  for (const fs::path& path : {abandoned, kept[0], kept[1]}) age(path, 2);
  for (int number = 1; number < 8; ++number) write(number);
  EXPECT_TRUE(fs::exists(abandoned));
  for (int number = 8; number < 60; ++number) {
    if (number % 3 == 0) fs::remove(folder() / "plait.usage");
    write(number);
    ASSERT_LE(file_count(), 8 + 3);
  }
  EXPECT_FALSE(fs::exists(abandoned));
  for (const fs::path& path : kept) EXPECT_TRUE(fs::exists(path)) << path;
}

TEST_F(DiskCacheTest, ReadersNeverSeeAnEntryHalfWritten) {
  const DiskCache roomy{folder()};
  const std::string large(100000, 'x');
  roomy.write(key(1), large);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 30; ++round) {
        roomy.write(key(1), large);
        ASSERT_TRUE(roomy.read(key(1)) == large);
      }
    });
  }
}

}  // namespace
}  // namespace plait::runtime
