#include <optional>

#include "tests/frontend/files.h"

namespace plait {
namespace {

using namespace std::string_literals;

class Npz : public FileTest {
 protected:
  Npz() : FileTest("x.npz") {}
};

uint32_t crc32(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

struct Member {
  std::string name;
  std::string contents;
  int method = 0;
  int flags = 0;
  // For a directory that lies.
  std::optional<uint64_t> size = none;
  std::optional<uint64_t> packed_size = none;
};

// A deflate stream of one block that is not compressed.
std::string deflate(const std::string& bytes) {
  return "\1" + little_endian(bytes.size(), 2) + little_endian(~bytes.size(), 2) + bytes;
}

// With every size in a zip64 field, as NumPy has it for large members.
std::string zip64(const std::vector<Member>& members) {
  std::string body;
  std::string directory;
  for (const Member& member : members) {
    const std::string packed = member.method == 8 ? deflate(member.contents) : member.contents;
    const std::string extra = "\1\0\x10\0"s + little_endian(member.size.value_or(member.contents.size()), 8) +
                              little_endian(member.packed_size.value_or(packed.size()), 8);
    const std::string common = "\x2d\0"s + little_endian(member.flags, 2) + little_endian(member.method, 2) +
                               "\0\0\x21\0"s + little_endian(crc32(member.contents), 4) +
                               std::string(8, '\xff') + little_endian(member.name.size(), 2) +
                               little_endian(extra.size(), 2);
    directory +=
        "PK\1\2\x2d\3" + common + std::string(10, '\0') + little_endian(body.size(), 4) + member.name + extra;
    body += "PK\3\4" + common + member.name + extra + packed;
  }
  const std::string count = little_endian(members.size(), 2);
  return body + directory + "PK\5\6\0\0\0\0"s + count + count + little_endian(directory.size(), 4) +
         little_endian(body.size(), 4) + "\0\0"s;
}

std::string two_numbers() { return npy(dict("'>u2'", "(2,)"), "\0\1\1\0"s); }

TEST_F(Npz, RoundTripsEveryDTypeAndLayout) {
  for (const Compression compression : {Compression::stored, Compression::deflated}) {
    for (const NamedTensors& saved : {assortment(), NamedTensors()}) {
      save_npz(path(), saved, compression);
      expect_same(load_npz(path()), saved);
    }
  }
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Npz, DeflatesOnRequest) {
  const NamedTensors saved = {{"x", from_vector(std::vector<uint8_t>(1 << 22), {1 << 22})}};
  save_npz(path(), saved);
  EXPECT_GT(read().size(), 1 << 22);
  // This is close to the highest ratio that deflate has, which must not be taken for a lie.
  save_npz(path(), saved, Compression::deflated);
  EXPECT_LT(read().size(), 1 << 13);
  expect_same(load_npz(path()), saved);
}

TEST_F(Npz, ReadsStoredAndDeflatedMembersWithZip64) {
  const NamedTensors loaded = load_npz(write(
      zip64({{"a.npy", two_numbers()}, {"in/", ""}, {"in/b.npy", two_numbers(), 8}, {"c", two_numbers()}})));
  ASSERT_EQ(loaded.size(), 3);
  for (const char* name : {"a", "in/b", "c"}) EXPECT_TRUE(holds(loaded.at(name), u16, {1, 256}));
}

TEST_F(Npz, NamesAnArrayThatItCannotReadAndReadsTheOthers) {
  write(zip64({{"a.npy", two_numbers()}, {"format.npy", npy(dict("'|S3'", "()"), "csc")}}));
  EXPECT_REFUSED(FileError, "x.npz: the array 'format': no dtype holds its elements, which are strings",
                 load_npz(path()));
  EXPECT_EQ(load_npz(path(), {"a"}).size(), 1);
  EXPECT_REFUSED(FileError, "it has no array 'b'", load_npz(path(), {"a", "b"}));
}

TEST_F(Npz, RefusesAFileCutAnywhere) {
  const std::string whole = zip64({{"a.npy", two_numbers()}});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_REFUSED(FileError, "x.npz: it is truncated", load_npz(write(whole.substr(0, size)))) << size;
}

TEST_F(Npz, ChecksTheCrc) {
  for (const int method : {0, 8}) {
    std::string damaged = zip64({{"a.npy", two_numbers() + "spare", method}});
    damaged[damaged.find("spare") - 1] ^= 1;
    EXPECT_REFUSED(FileError, "the array 'a': it is damaged: CRC", load_npz(write(damaged)));
  }
}

TEST_F(Npz, RefusesBadArchivesBeforeAllocating) {
  constexpr uint64_t kHuge = uint64_t{1} << 50;
  const std::string huge = npy(dict("'|u1'", "(1000000000000,)"));
  BadFiles cases = impostors();
  cases.insert(
      cases.end(),
      {{"just some text", "not a .npz file"},
       {two_numbers(), "it is a .npy file"},
       {zip64({{"model/version", "3"}, {"model/data.pkl", "\x80\2"}}), "PyTorch checkpoint"},
       {zip64({{"a.npy", two_numbers()}, {"a.npy", two_numbers()}}), "twice"},
       {zip64({{"a.npy", two_numbers()}, {"a", two_numbers()}}), "the array 'a' twice"},
       {zip64({{"notes.txt", "just some text"}}), "no arrays, but only other members, such as 'notes.txt'"},
       {zip64({{"b.npy", two_numbers()}, {"a.npy", "just some text"}}), "'a': it is not a .npy file"},
       {zip64({{"a.npy", npy(dict("'|O'", "()"))}}), "'a': no dtype holds its elements, which are pickled"},
       {zip64({{"a.npy", two_numbers(), 12}}), "method 12"},
       {zip64({{.name = "a.npy", .contents = two_numbers(), .flags = 1}}), "encrypted"},
       {zip64({{"a.npy", huge, 8}}), "truncated: the data takes"},
       {zip64({{.name = "a.npy", .contents = huge, .size = kHuge}}), "cannot give"},
       {zip64({{.name = "a.npy", .contents = huge, .method = 8, .size = kHuge}}), "cannot give"},
       {zip64({{.name = "a.npy", .contents = huge, .size = kHuge, .packed_size = kHuge}}), "claim more"}});
  const Counters before = counters();
  for (const auto& bad : cases) EXPECT_REFUSED(FileError, bad.second, load_npz(write(bad.first)));
  EXPECT_EQ((counters() - before).bytes_allocated, 0);
}

TEST_F(Npz, RefusesAMemberOfAnotherLengthThanTheDirectorySays) {
  const std::string contents = two_numbers() + "spare";
  for (const uint64_t size : {contents.size() - 1, contents.size() + 1})
    EXPECT_REFUSED(FileError, "the array 'a': it is",
                   load_npz(write(zip64({{"a.npy", contents, 8, 0, size}}))));
}

TEST_F(Npz, AFailedSaveLeavesTheOldFile) {
  const Tensor x = counting({1000});
  write("old");
  EXPECT_REFUSED(Error, "the tensor 'b' holds nothing", save_npz(path(), {{"a", x}, {"b", Tensor()}}));
  EXPECT_REFUSED(FileError, "not UTF-8", save_npz(path(), {{"\xff", x}}));
  EXPECT_REFUSED(FileError, "zero byte", save_npz(path(), {{"a\0b"s, x}}));
  EXPECT_REFUSED(FileError, "cannot write it", FileSizeLimit(1000), save_npz(path(), {{"a", x}}));
  EXPECT_EQ(read(), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Npz, SavingKeepsPermissions) {
  namespace fs = std::filesystem;
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(write("old"), kPrivate);
  save_npz(path(), {{"a", tensor(1)}});
  EXPECT_EQ(fs::status(path()).permissions(), kPrivate);
}

}  // namespace
}  // namespace plait
