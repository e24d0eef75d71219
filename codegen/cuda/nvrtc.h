// NVIDIA's run-time compiler, loaded when first needed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace plait::codegen {

enum class GpuCode : uint8_t { ptx, cubin };

// What to compile for. An architecture is a compute capability: 90 is sm_90.
struct GpuBuild {
  int architecture = 0;
  GpuCode code = GpuCode::cubin;
};

// Safe on any number of threads at once.
class Nvrtc {
 public:
  // Loads `file` or, if that is empty, the newest release up to `newest_major`. Throws MissingLibrary.
  Nvrtc(const std::string& file, int newest_major);
  Nvrtc(const Nvrtc&) = delete;
  Nvrtc& operator=(const Nvrtc&) = delete;
  ~Nvrtc();

  int major() const { return major_; }
  // With a source and a build, it determines what `compile` gives.
  std::string identity() const;

  // Whether a device of that architecture can run some code of this release.
  bool serves(int architecture) const;
  // A cubin if one would run on the device, or else PTX. Throws std::invalid_argument if it does not serve
  // it.
  GpuBuild build_for_device(int architecture) const;

  // Throws std::invalid_argument for an architecture that this release does not know. `report` gets what
  // ptxas says of a cubin's kernels.
  std::string compile(const std::string& source, GpuBuild build, std::string* report = nullptr) const;

 private:
  struct Functions;
  std::string release() const;
  std::string compile_once(const std::string& source, GpuBuild build, std::string& report) const;

  std::unique_ptr<Functions> functions_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;  // rising
};

// 90, given "sm_90". Throws std::invalid_argument.
int architecture_number(const std::string& name);

}  // namespace plait::codegen
