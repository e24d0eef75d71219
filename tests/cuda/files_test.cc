#include <unistd.h>

#include <fstream>

#include <plait/plait.h>

#include "tests/support/gguf_writer.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using CudaFiles = GpuTest;

TEST_F(CudaFiles, SaveTensorsOfTheDevice) {
  const std::filesystem::path path = testing::TempDir() + "plait-cuda-files-" + std::to_string(::getpid());
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}}), there = x.to(gpu);
  const NamedTensors saved = {{"stored", there}, {"pending", there.t() + 1}};
  save_safetensors(path, saved);
  const NamedTensors mapped = load_safetensors(path, Loading::map);
  save_npz(path, saved);
  for (const NamedTensors& loaded : {mapped, load_npz(path)}) {
    EXPECT_TRUE(equal(loaded.at("stored"), x));
    EXPECT_TRUE(equal(loaded.at("pending"), x.t() + 1));
  }
  std::filesystem::remove(path);
}

TEST_F(CudaFiles, LoadGgufPackedOntoTheDevice) {
  const std::filesystem::path path = testing::TempDir() + "plait-cuda-gguf-" + std::to_string(::getpid());
  std::string blocks;
  for (int byte = 0; byte < 3 * 144; ++byte) blocks += static_cast<char>(byte * 7 % 59);
  std::ofstream(path, std::ios::binary)
      << gguf::Writer().tensor("w", {3, 256}, gguf::TensorType::q4_k, blocks).finish();
  const Tensor here = load_gguf(path).at("w"), there = load_gguf(path, Loading::map, gpu).at("w");
  std::filesystem::remove(path);
  EXPECT_EQ(there.device(), gpu);
  EXPECT_FALSE(there.is_evaluated());
  EXPECT_TRUE(equal(fake_quantize(there, {.bits = 4}).to(cpu), fake_quantize(here, {.bits = 4})));
}

}  // namespace
}  // namespace plait
