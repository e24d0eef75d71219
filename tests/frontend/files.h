// A folder for tests of tensor files, and the bytes of such files.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "tests/frontend/expectations.h"
#include "tests/runtime/scratch_folder.h"

namespace plait {

class FileTest : public runtime::ScratchFolder {
 protected:
  explicit FileTest(const char* usual_name) : usual_name_(usual_name) {}

  std::filesystem::path path(const char* name = nullptr) const {
    return root() / (name ? name : usual_name_);
  }
  int64_t count_files() const { return std::distance(std::filesystem::directory_iterator(root()), {}); }

  std::filesystem::path write(const std::string& contents, const char* name = nullptr) const {
    put(path(name), contents);
    return path(name);
  }

  std::string read(const char* name = nullptr) const {
    std::string contents(std::filesystem::file_size(path(name)), '\0');
    std::ifstream(path(name), std::ios::binary).read(contents.data(), std::ssize(contents));
    return contents;
  }

 private:
  const char* usual_name_;
};

inline std::string little_endian(uint64_t value, size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

inline std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  return std::string("\x93NUMPY") + version + '\0' + little_endian(header.size(), version == 1 ? 2 : 4) +
         header + data;
}

inline std::string dict(const std::string& descriptor, const std::string& shape,
                        const std::string& fortran = "False") {
  return "{'descr': " + descriptor + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

// A file's contents, and what refusing it must say.
using BadFiles = std::vector<std::pair<std::string, const char*>>;

// What every reader must recognize.
inline BadFiles impostors() {
  return {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:12ab\nsize 548105171\n", "Git LFS pointer"},
      {"\x80\x02\x8a\x0a some pickled objects.", "Python pickle"},
      {"PK\3\4" + std::string(26, '\0') + "archive/data.pkl", "PyTorch checkpoint"},
      {"\n<!DOCTYPE html><html>", "web page"},
      {std::string("GGUF\3\0\0\0\1", 9), "GGUF"}};
}

// Every dtype, and layouts that are stored, strided, offset, broadcast, pending, of rank 0 and empty.
inline NamedTensors assortment() {
  NamedTensors tensors;
  for (const DType dtype : kAllDTypes) tensors[testing::PrintToString(dtype)] = counting({3}, dtype);
  for (const DType dtype : {f8e4m3, f8e5m2}) tensors[testing::PrintToString(dtype)] = counting({3}, dtype);
  const Tensor x = counting({2, 3});
  tensors.insert({{"transposed", x.t()},
                  {"row/1", x[1]},
                  {"broadcast", x[1].expand({2, 3})},
                  {"pending", x + 1},
                  {"scalar", x[{1, 1}]},
                  {"empty", x[Slice(2)]},
                  {"\"n\xc3\xa4me\"\n", x}});
  return tensors;
}

inline void expect_same(const NamedTensors& loaded, const NamedTensors& saved) {
  ASSERT_EQ(loaded.size(), saved.size());
  for (const auto& [name, x] : saved) EXPECT_TRUE(equal(loaded.at(name), x)) << name;
}

// While it lives, a write that would make a file longer than `bytes` fails, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace plait
