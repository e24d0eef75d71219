#include <unistd.h>

#include <plait/plait.h>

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

}  // namespace
}  // namespace plait
