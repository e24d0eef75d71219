#include "tests/frontend/files.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class Npy : public FileTest {
 protected:
  Npy() : FileTest("x.npy") {}
};

TEST_F(Npy, RoundTripsEveryDTypeAndLayout) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = counting({2, 3}, dtype);
    for (const Tensor& saved : {x, x.t(), x[1], x[{1, 1}], x[Slice(2)]}) {
      save_npy(path(), saved);
      const Tensor loaded = load_npy(path());
      EXPECT_EQ(loaded.dtype(), dtype);
      EXPECT_TRUE(holds(loaded, saved.shape(), saved.to_vector<double>()));
    }
  }
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Npy, WritesTheBytesThatNumPyReads) {
  save_npy(path(), arange(3, i16) + 1);
  EXPECT_EQ(read(), npy(dict("'<i2'", "(3,)") + std::string(60, ' ') + "\n", "\1\0\2\0\3\0"s));
}

TEST_F(Npy, ReadsEveryVersionOrderAndByteOrder) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_TRUE(holds(load_npy(write(npy(dict("'<u2'", "(2,)"), "\1\0\0\1"s, version))), u16, {1, 256}));
  }
  EXPECT_TRUE(holds(load_npy(write(npy(dict("'>i2'", "(2,)"), "\1\0\xff\xfe"s))), i16, {256, -2}));
  EXPECT_TRUE(holds(load_npy(write(npy(dict("'>f8'", "()"), "\x3f\xf8\0\0\0\0\0\0"s))), f64, {1.5}));
  EXPECT_TRUE(holds(load_npy(write(npy(dict("'|u1'", "(2, 1, 3)", "True"), "\1\2\3\4\5\6"))), {2, 1, 3},
                    {1, 3, 5, 2, 4, 6}));
  EXPECT_TRUE(holds(load_npy(write(npy(dict("'|V2'", "(1,)"), "\x80\x3f"))), bf16, {1}));
  EXPECT_EQ(load_npy(write(npy(dict("'|b1'", "(2,)"), "\0\7"s))).to_bytes(),
            std::vector({std::byte{0}, std::byte{1}}));
}

TEST_F(Npy, ReadsAnySpellingOfTheHeader) {
  for (const std::string& header :
       {R"({"shape":(1,2),"fortran_order":False,"descr":"i1"})"s, dict("'=i1'", "(1L, 2L)"),
        " { 'descr' : '<i1' ,\n'shape' : ( 1 , 2 , ) , 'fortran_order' : False }  \n"s,
        dict("'|i1'", "(1, 2)") + std::string(70000, ' ')}) {
    EXPECT_TRUE(holds(load_npy(write(npy(header, "\1\2", 2))), {1, 2}, {1, 2}));
  }
}

TEST_F(Npy, RefusesAFileCutAnywhere) {
  const std::string whole = npy(dict("'<u2'", "(2,)"), "abcd");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_REFUSED(FileError, "x.npy: it is truncated", load_npy(write(whole.substr(0, size)))) << size;
  }
}

TEST_F(Npy, RefusesBadHeaders) {
  std::string deep = "(";
  for (int axis = 0; axis < 33; ++axis) deep += "1,";
  const BadFiles cases = {
      {"just some text", "not a .npy file"},
      {"PK\3\4 archive", "zip archive"},
      {npy(dict("'<f4'", "()"), "", 4), "version is 4.0"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "above the limit"},
      {npy(dict("'<f4'", "(1000000000000,)")), "truncated: the data takes 4000000000000 bytes"},
      {npy(dict("'<f4'", "(4294967296, 4294967296)")), "63 bits"},
      {npy(dict("'<f4'", "(99999999999999999999,)")), "expected an extent"},
      {npy(dict("'<f4'", "(-1,)")), "expected an extent"},
      {npy(dict("'<f4'", "(3)")), "expected ','"},
      {npy(dict("'<f4'", "[3]")), "expected '('"},
      {npy(dict("'<f4'", deep + ")")), "rank is above"},
      {npy(dict("'<f4'", "()", "0")), "True or False"},
      {npy(dict("'|O'", "()")), "pickled"},
      {npy(dict("[('a', '<f4')]", "()")), "records"},
      {npy(dict("'<c32'", "()")), "complex numbers of another size ('<c32')"},
      {npy(dict("''", "()")), "no dtype holds"},
      {npy(dict("'\x1b[2J'", "()")), "'\\x1b[2J'"},
      {npy(dict("'<f4'", "()") + "x"), "nothing more"},
      {npy("{'descr': '<f4', 'shape': ()}"), "lacks"},
      {npy("{'shape': (), 'shape': ()}"), "twice"},
      {npy("{'extra': 1}"), "unknown key 'extra'"},
      {npy("{'descr"), "expected a string"},
      {npy(""), "expected '{' at its end"},
  };
  for (const auto& bad : cases) EXPECT_REFUSED(FileError, bad.second, load_npy(write(bad.first)));
  for (const auto& bad : impostors()) EXPECT_REFUSED(FileError, bad.second, load_npy(write(bad.first)));
}

TEST_F(Npy, ReportsPathsThatCannotBeUsed) {
  fs::create_directory(path("folder"));
  EXPECT_REFUSED(FileError, "missing.npy: cannot open it", load_npy(path("missing.npy")));
  EXPECT_REFUSED(FileError, "not a regular file", load_npy(path("folder")));
  EXPECT_REFUSED(FileError, "not a regular file", save_npy(path("folder"), tensor(1)));
  EXPECT_REFUSED(FileError, "cannot create it", save_npy(path("missing/x.npy"), tensor(1)));
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Npy, SavingReplacesTheFileThatALinkNames) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  save_npy(path(), tensor(1));
  fs::permissions(path(), kPrivate);
  fs::create_hard_link(path(), path("old.npy"));
  fs::create_symlink(path(), path("link.npy"));
  save_npy(path("link.npy"), tensor(2));
  EXPECT_TRUE(holds(load_npy(path()), {2}));
  EXPECT_TRUE(holds(load_npy(path("old.npy")), {1}));
  EXPECT_EQ(fs::status(path()).permissions(), kPrivate);
}

}  // namespace
}  // namespace plait
