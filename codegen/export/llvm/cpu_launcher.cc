// Runs an export's kernels on the calling thread, or in parts through the caller's plait_threads.
#include <algorithm>
#include <vector>

#include "codegen/export/llvm/cpu_check.h"
#include "codegen/export/llvm/float_environment.h"
#include "codegen/export/llvm/launcher.h"
#include "codegen/llvm/compile.h"
#include "codegen/llvm/kernel_emitter.h"
#include "ir/check.h"

namespace plait::codegen::exporting {
namespace {

using enum CType;

// The fields of plait_threads, each in a word of its own.
enum ThreadsField : uint8_t { kParallelFor, kPool, kMaxParts };
// The words of the job that the parts of one launch share. The launch is given those before kClaims.
enum JobField : uint8_t { kKernel, kArguments, kTasks, kParts, kScratch, kWorkerBytes, kClaims, kJobWords };

// As in the runtime, a share of the tasks is claimed in about so many pieces.
constexpr int64_t kClaimsPerShare = 16;
// Each share's count of claimed tasks has a cache line to itself.
constexpr int64_t kWordsPerCount = 8;

// The module is empty, so every function that it has afterwards belongs to a kernel. That includes the loops
// that the emitter outlines, which must have their caller's instruction set: it decides which registers a
// vector argument is passed in.
std::vector<llvm::Function*> define_kernels(const Unit& unit, llvm::Module& module) {
  ir::check(module.empty(), "kernels come before the routines, which must run on any CPU");
  std::vector<llvm::Function*> kernels;
  for (const ir::Kernel& kernel : unit.kernels) {
    emit_kernel(kernel, unit.target, module);
    llvm::Function* entry = module.getFunction(kernel.name);
    entry->setName(unit.kernel_symbol(static_cast<int>(kernels.size())));
    entry->setLinkage(llvm::Function::InternalLinkage);
    entry->setPrefixData(nullptr);
    kernels.push_back(entry);
  }
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setUWTableKind(llvm::UWTableKind::Default);
    set_instruction_set(function, unit.target);
  }
  return kernels;
}

// Writes void run_part(void* job, int part). Each part has a share of the tasks, and the shares' lengths
// differ by at most one. Tasks may differ in cost, as those of causal attention do, and threads may start
// late. So if the job has counts of claims, a part that has finished its share goes on to claim from the
// others'.
class PartRunner {
 public:
  PartRunner(const Unit& unit, llvm::Module& module)
      : target_(unit.target),
        routine_(module, unit.name + ".run_part", none, {pointer, integer}),
        part_(routine_.CreateSExt(routine_.argument(1), routine_.getInt64Ty())),
        parts_(field(kParts)),
        least_(routine_.CreateUDiv(field(kTasks), parts_)),
        longer_(routine_.CreateURem(field(kTasks), parts_)) {}

  llvm::Function* define() && {
    // Every kernel runs from here, whichever thread that is on, and no other code of an export has floats.
    with_default_float_environment(routine_, target_, [&] {
      llvm::Value* claims = field(kClaims, pointer);
      routine_.when(routine_.CreateIsNull(claims), [&] { run_tasks(start_of(part_), end_of(part_)); });
      routine_.when(routine_.CreateIsNotNull(claims), [&] {
        routine_.for_each(part_, routine_.CreateAdd(part_, parts_),
                          [&](llvm::Value* turn) { drain(routine_.CreateURem(turn, parts_), claims); });
      });
    });
    routine_.CreateRetVoid();
    return routine_.function();
  }

 private:
  llvm::Value* field(JobField which, CType as = word) {
    return routine_.load(routine_.slot(routine_.argument(0), which), as);
  }
  llvm::Value* start_of(llvm::Value* share) {
    llvm::Value* even = routine_.CreateMul(share, least_);
    return routine_.CreateAdd(even, routine_.min(share, longer_));
  }
  llvm::Value* end_of(llvm::Value* share) {
    return start_of(routine_.CreateAdd(share, routine_.getInt64(1)));
  }

  void run_tasks(llvm::Value* first, llvm::Value* end) {
    llvm::Value* scratch = field(kScratch, pointer);
    llvm::Value* worker = routine_.CreatePtrAdd(scratch, routine_.CreateMul(part_, field(kWorkerBytes)));
    llvm::Value* kernel = field(kKernel, pointer);
    routine_.call(kernel, none, {field(kArguments, pointer), first, end, worker});
  }

  // Runs pieces of the share until all of it has been claimed.
  void drain(llvm::Value* share, llvm::Value* claims) {
    llvm::Value* count = routine_.slot(claims, routine_.CreateMul(share, routine_.getInt64(kWordsPerCount)));
    llvm::Value* start = start_of(share);
    llvm::Value* end = end_of(share);
    llvm::Value* piece =
        routine_.max(routine_.CreateUDiv(least_, routine_.getInt64(kClaimsPerShare)), routine_.getInt64(1));
    const auto has_tasks = [&] {
      return routine_.CreateICmpSLT(routine_.CreateAdd(start, routine_.acquire(count, word)), end);
    };
    routine_.repeat_while(has_tasks, [&] {
      llvm::Value* first = routine_.CreateAdd(start, routine_.fetch_add(count, piece));
      routine_.when(routine_.CreateICmpSLT(first, end),
                    [&] { run_tasks(first, routine_.min(routine_.CreateAdd(first, piece), end)); });
    });
  }

  const ir::Target& target_;
  Routine routine_;
  llvm::Value* part_;
  llvm::Value* parts_;
  llvm::Value* least_;   // tasks in a share
  llvm::Value* longer_;  // how many shares have one more
};

// It takes the fields of a job, with the most parts that would pay, and then the caller's threads.
llvm::Function* define_launch(const Unit& unit, llvm::Module& module) {
  llvm::Function* run_part = PartRunner(unit, module).define();
  Routine routine(module, unit.name + ".launch", none, {pointer, pointer, word, word, word, word, pointer});
  llvm::Value* zero = routine.getInt64(0);
  llvm::Value* one = routine.getInt64(1);
  routine.return_if(routine.CreateICmpSLT(routine.argument(kTasks), one));
  llvm::Value* job = routine.local_words(kJobWords);
  for (size_t field = 0; field < kClaims; ++field)
    routine.CreateStore(field == kParts ? one : routine.argument(field), routine.slot(job, field));
  routine.CreateStore(routine.null(), routine.slot(job, kClaims));

  llvm::Value* threads = routine.argument(kClaims);
  routine.when(routine.CreateIsNotNull(threads), [&] {
    llvm::Value* parallel_for = routine.load(routine.slot(threads, kParallelFor), pointer);
    llvm::Value* allowed = routine.load(routine.slot(threads, kMaxParts), integer);
    llvm::Value* parts =
        routine.min(routine.CreateSExt(allowed, routine.getInt64Ty()), routine.argument(kParts));
    llvm::Value* pays = routine.CreateICmpSGT(parts, one);
    routine.when(routine.CreateAnd(pays, routine.CreateIsNotNull(parallel_for)), [&] {
      routine.CreateStore(parts, routine.slot(job, kParts));
      // More parts than this are left to the caller's pool to balance. A gap keeps the first count apart from
      // the job, which every part reads.
      routine.when(routine.CreateICmpSLE(parts, routine.getInt64(kMaxWorkers)), [&] {
        llvm::Value* claims =
            routine.slot(routine.local_words((kMaxWorkers + 2) * kWordsPerCount), kWordsPerCount);
        routine.for_each(zero, parts, [&](llvm::Value* share) {
          routine.CreateStore(
              zero, routine.slot(claims, routine.CreateMul(share, routine.getInt64(kWordsPerCount))));
        });
        routine.CreateStore(claims, routine.slot(job, kClaims));
      });
      routine.call(parallel_for, none,
                   {routine.load(routine.slot(threads, kPool), pointer),
                    routine.CreateTrunc(parts, routine.getInt32Ty()), run_part, job});
      routine.CreateRetVoid();
    });
  });
  routine.CreateCall(run_part, {job, routine.getInt32(0)});
  routine.CreateRetVoid();
  return routine.function();
}

// Its session is the caller's plait_threads.
class CpuLauncher final : public Launcher {
 public:
  CpuLauncher(const Unit& unit, llvm::Module& module)
      : unit_(unit), kernels_(define_kernels(unit, module)), launch_(define_launch(unit, module)) {}

  llvm::Value* start(Routine& entry, llvm::Value* threads) const override {
    emit_cpu_check(entry, unit_);
    return threads;
  }

  llvm::Value* constants(Routine& routine, llvm::Value* /*session*/) const override {
    return routine.CreatePtrToInt(routine.constant_bytes(unit_.constants, ir::kBufferAlignment),
                                  routine.getInt64Ty());
  }

  void copy(Routine& routine, llvm::Value* /*session*/, llvm::Value* to, llvm::Value* from,
            llvm::Value* bytes) const override {
    llvm::Type* address = routine.getPtrTy();
    routine.call_libc("memcpy", pointer,
                      {routine.CreateIntToPtr(to, address), routine.CreateIntToPtr(from, address), bytes});
  }

  void clear_word(Routine& routine, llvm::Value* /*session*/, llvm::Value* address) const override {
    routine.CreateStore(routine.getInt64(0), routine.CreateIntToPtr(address, routine.getPtrTy()));
  }

  llvm::Value* read_word(Routine& routine, llvm::Value* /*session*/, llvm::Value* address) const override {
    return routine.load(routine.CreateIntToPtr(address, routine.getPtrTy()));
  }

  ir::Expr scratch_bytes(const ir::Launch& launch, const KernelChoice& kernel) const override {
    return most_parts(launch, kernel) * worker_bytes(kernel);
  }

  void launch(Routine& routine, llvm::Value* session, const LaunchSite& site) const override {
    llvm::Value* kernel = kernels_[site.kernel.usual];
    if (site.kernel.streaming)
      kernel = routine.CreateSelect(site.results_are_aligned, kernels_[*site.kernel.streaming], kernel);
    routine.CreateCall(launch_, {kernel, site.arguments, site.sizes.value(site.launch.tasks),
                                 site.sizes.value(most_parts(site.launch, site.kernel)), site.scratch,
                                 routine.getInt64(worker_bytes(site.kernel)), session});
  }

 private:
  // The streaming kernel has the same local memories.
  int64_t worker_bytes(const KernelChoice& kernel) const {
    return static_cast<int64_t>(codegen::scratch_bytes(unit_.kernels[kernel.usual]));
  }

  // It depends on the sizes alone, so the workspace does too.
  ir::Expr most_parts(const ir::Launch& launch, const KernelChoice& kernel) const {
    const int64_t elements =
        std::max<int64_t>(1, ir::kAdditionsPerThread / (launch.cost_per_element + ir::kMemoryCost));
    const ir::Expr parts = max(min(launch.tasks, floor_div(launch.work, elements)), 1);
    return worker_bytes(kernel) == 0 ? parts : min(parts, kMaxWorkers);
  }

  const Unit& unit_;
  std::vector<llvm::Function*> kernels_;
  llvm::Function* launch_;
};

}  // namespace

std::unique_ptr<Launcher> make_cpu_launcher(const Unit& unit, llvm::Module& module) {
  return std::make_unique<CpuLauncher>(unit, module);
}

}  // namespace plait::codegen::exporting
