#include "runtime/cpu/lapack.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>

#include "codegen/lapack.h"
#include "codegen/python_packages.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fork.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

constinit PlaitLapack library{};

// The wheel comes first, since it is newer than most systems' library.
std::vector<std::string> files_to_try() {
  if (!settings().lapack.empty()) return {settings().lapack};
  std::vector<std::string> files =
      codegen::find_in_python_packages("/scipy_openblas32/lib/libscipy_openblas*.so");
  files.insert(files.end(), std::begin(kPlaitSystemLapacks), std::end(kPlaitSystemLapacks));
  return files;
}

std::string complaint_about(const std::string& file, PlaitLapackVerdict verdict) {
  if (verdict == kPlaitLapackIsIncomplete) return file + " is no complete LAPACK with 32-bit integers";
  if (verdict == kPlaitLapackIsWrong) return file + " computes wrong results on this CPU";
  const char* reason = dlerror();
  return reason != nullptr ? reason : file + " cannot be loaded";
}

// OpenBLAS stops its threads before a fork, even in the middle of a call. Handlers that are registered later
// run earlier, so these first wait for plait's calls to end.
void keep_forks_out_of_calls() {
  pthread_atfork([] { plait_enter_lapack(&library, 0); }, [] { plait_leave_lapack(&library); },
                 [] {
                   std::memset(library.mutex, 0, sizeof library.mutex);
                   std::memset(library.condition, 0, sizeof library.condition);
                   library.waiting = 0;
                   plait_leave_lapack(&library);
                 });
}

// A search that has failed is repeated, since the user may have installed a library by then.
void open_library() {
  static constinit std::atomic<bool> is_open = false;
  static constinit std::mutex mutex;
  if (is_open.load(std::memory_order_acquire)) return;
  const NoFork no_fork;
  const std::scoped_lock lock(mutex);
  if (is_open.load(std::memory_order_relaxed)) return;
  std::string complaints;
  for (const std::string& file : files_to_try()) {
    const PlaitLapackVerdict verdict = plait_open_lapack(&library, file.c_str());
    if (verdict == kPlaitLapackWorks) {
      keep_forks_out_of_calls();
      return is_open.store(true, std::memory_order_release);
    }
    absl::StrAppend(&complaints, complaints.empty() ? "" : "; ", complaint_about(file, verdict));
  }
  throw std::runtime_error(absl::StrCat(
      "linalg needs LAPACK, and ", settings().lapack.empty() ? "there is none" : "PLAIT_LAPACK names none",
      " that works (", complaints,
      "). Run 'pip install scipy-openblas32' or 'apt-get install libopenblas0', or set PLAIT_LAPACK to a "
      "library's file"));
}

class LoadedLapackRoutine final : public LoadedRoutine {
 public:
  explicit LoadedLapackRoutine(const ir::LapackRoutine& routine)
      : routine_(codegen::describe_for_lapack(routine)) {}

  // How much it needs is known only from the call's sizes. No step before a plan's last call of LAPACK
  // overwrites an input, so the call may still fail to allocate.
  size_t scratch_bytes() const override { return 0; }

  bool try_call(std::span<const uint64_t> arguments, std::byte* /*scratch*/) const override {
    PlaitLapackJob job;
    if (!plait_prepare_lapack_job(&job, &library, &routine_, arguments.data(), thread_count()))
      throw std::runtime_error("the matrix is too large for LAPACK's 32-bit integers");
    const BufferRef scratch = Buffer::allocate(job.scratch_bytes);
    job.scratch = reinterpret_cast<char*>(scratch->mutable_data());
    plait_enter_lapack(&library, job.library_threads);
    parallel_for(job.parts, job.parts, [&](int64_t /*first*/, int64_t /*end*/, int worker) {
      plait_run_lapack_part(&job, worker);
    });
    plait_leave_lapack(&library);
    return true;
  }

 private:
  PlaitLapackRoutine routine_;
};

}  // namespace

std::unique_ptr<const LoadedRoutine> load_lapack_routine(const ir::LapackRoutine& routine) {
  open_library();
  return std::make_unique<LoadedLapackRoutine>(routine);
}

}  // namespace plait::runtime
