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

// As in the runtime: a few microseconds of vector code, and the cost of a load and a store, in additions.
constexpr int64_t kAdditionsPerPart = 1 << 17;
constexpr int kMemoryCost = 4;

// The fields of plait_threads, each in a word of its own.
enum ThreadsField : uint8_t { kParallelFor, kPool, kMaxParts };
// The words of the job that the parts of one launch share.
enum JobField : uint8_t { kKernel, kArguments, kTasks, kParts, kScratch, kSeatBytes, kJobWords };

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

// void run_part(void* job, int part). The parts are runs of tasks whose lengths differ by at most one.
llvm::Function* define_run_part(const Unit& unit, llvm::Module& module) {
  Routine routine(module, unit.name + ".run_part", none, {pointer, integer});
  const auto field = [&](JobField which, CType as = word) {
    return routine.load(routine.slot(routine.argument(0), which), as);
  };
  llvm::Value* tasks = field(kTasks);
  llvm::Value* parts = field(kParts);
  llvm::Value* least = routine.CreateUDiv(tasks, parts);
  llvm::Value* longer = routine.CreateURem(tasks, parts);
  const auto start_of = [&](llvm::Value* part) {
    llvm::Value* even = routine.CreateMul(part, least);
    return routine.CreateAdd(even, routine.min(part, longer));
  };
  llvm::Value* part = routine.CreateSExt(routine.argument(1), routine.getInt64Ty());
  llvm::Value* scratch = field(kScratch, pointer);
  llvm::Value* seat = routine.CreatePtrAdd(scratch, routine.CreateMul(part, field(kSeatBytes)));
  llvm::Value* kernel = field(kKernel, pointer);
  llvm::Value* end = start_of(routine.CreateAdd(part, routine.getInt64(1)));
  // Every kernel runs from here, whichever thread that is on, and no other code of an export has floats.
  with_default_float_environment(routine, unit.target, [&] {
    routine.call(kernel, none, {field(kArguments, pointer), start_of(part), end, seat});
  });
  routine.CreateRetVoid();
  return routine.function();
}

// It takes the fields of a job, with the most parts that would pay, and then the caller's threads.
llvm::Function* define_launch(const Unit& unit, llvm::Module& module) {
  llvm::Function* run_part = define_run_part(unit, module);
  Routine routine(module, unit.name + ".launch", none, {pointer, pointer, word, word, word, word, pointer});
  llvm::Value* one = routine.getInt64(1);
  routine.return_if(routine.CreateICmpSLT(routine.argument(kTasks), one));
  llvm::Value* job = routine.local_words(kJobWords);
  for (size_t field = 0; field < kJobWords; ++field)
    routine.CreateStore(field == kParts ? one : routine.argument(field), routine.slot(job, field));

  llvm::Value* threads = routine.argument(kJobWords);
  routine.when(routine.CreateIsNotNull(threads), [&] {
    llvm::Value* parallel_for = routine.load(routine.slot(threads, kParallelFor), pointer);
    llvm::Value* allowed = routine.load(routine.slot(threads, kMaxParts), integer);
    llvm::Value* parts =
        routine.min(routine.CreateSExt(allowed, routine.getInt64Ty()), routine.argument(kParts));
    llvm::Value* pays = routine.CreateICmpSGT(parts, one);
    routine.when(routine.CreateAnd(pays, routine.CreateIsNotNull(parallel_for)), [&] {
      routine.CreateStore(parts, routine.slot(job, kParts));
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
    return most_parts(launch, kernel) * seat_bytes(kernel);
  }

  void launch(Routine& routine, llvm::Value* session, const LaunchSite& site) const override {
    llvm::Value* kernel = kernels_[site.kernel.usual];
    if (site.kernel.streaming)
      kernel = routine.CreateSelect(site.results_are_aligned, kernels_[*site.kernel.streaming], kernel);
    routine.CreateCall(launch_, {kernel, site.arguments, site.sizes.value(site.launch.tasks),
                                 site.sizes.value(most_parts(site.launch, site.kernel)), site.scratch,
                                 routine.getInt64(seat_bytes(site.kernel)), session});
  }

 private:
  // The streaming kernel has the same local memories.
  int64_t seat_bytes(const KernelChoice& kernel) const {
    return static_cast<int64_t>(codegen::scratch_bytes(unit_.kernels[kernel.usual]));
  }

  // It depends on the sizes alone, so the workspace does too.
  ir::Expr most_parts(const ir::Launch& launch, const KernelChoice& kernel) const {
    const int64_t elements =
        std::max<int64_t>(1, kAdditionsPerPart / (launch.cost_per_element + kMemoryCost));
    const ir::Expr parts = max(min(launch.tasks, floor_div(launch.work, elements)), 1);
    return seat_bytes(kernel) == 0 ? parts : min(parts, kMaxSeats);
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
