#include "codegen/llvm/kernel_emitter.h"

#include <algorithm>
#include <array>
#include <string>

#include <absl/strings/str_cat.h>
#include <llvm/IR/Module.h>

#include "codegen/llvm/compile.h"
#include "codegen/llvm/control_flow.h"
#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/index_emitter.h"
#include "codegen/llvm/lane_instructions.h"
#include "codegen/llvm/memory_emitter.h"
#include "codegen/llvm/register_loops.h"
#include "codegen/llvm/scratch.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

// The parameters of a KernelFunction.
enum Parameter : uint8_t { kArguments, kFirstTask, kEndTask, kScratch };
constexpr std::array kParameterNames = {"arguments", "first_task", "end_task", "scratch"};

llvm::Function* declare_function(llvm::Module& module, const std::string& name, const ir::Target& target) {
  llvm::IRBuilder<> types(module.getContext());
  auto* type = llvm::FunctionType::get(
      types.getVoidTy(), {types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty(), types.getPtrTy()}, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  for (llvm::Argument& parameter : function->args()) parameter.setName(kParameterNames[parameter.getArgNo()]);
  function->addParamAttr(kScratch, llvm::Attribute::NoAlias);
  function->setDoesNotThrow();
  function->addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
  // Under Clang's undefined-behaviour sanitizer a caller reads the bytes before a function, which would
  // otherwise be the first thing in its pages.
  function->setPrefixData(llvm::Constant::getNullValue(llvm::ArrayType::get(types.getInt8Ty(), 16)));
  return function;
}

llvm::Value* define_table(llvm::Module& module, const ir::Memory& memory, const std::string& name) {
  std::vector<uint8_t> bytes;
  for (const uint64_t bits : memory.contents) {
    for (int byte = 0; byte < byte_size(memory.dtype); ++byte) bytes.push_back(bits >> 8 * byte & 0xff);
  }
  llvm::Constant* data = llvm::ConstantDataArray::get(module.getContext(), bytes);
  auto* table = llvm::cast<llvm::GlobalVariable>(
      module.getOrInsertGlobal(absl::StrCat(name, ".", module.global_size()), data->getType()));
  table->setInitializer(data);
  table->setConstant(true);
  table->setLinkage(llvm::GlobalValue::PrivateLinkage);
  table->setAlignment(llvm::Align(memory.alignment));
  return table;
}

// What a launch passes, loaded once at the entry.
struct Arguments {
  Values memories;
  Values sizes;
  Values scalars;
};

Arguments load_arguments(const ir::Kernel& kernel, llvm::Function& function, ControlFlow& flow) {
  llvm::IRBuilder<>& builder = flow.builder();
  unsigned word = 0;
  const auto load_word = [&](llvm::Type* type, const llvm::Twine& name) {
    llvm::Value* address =
        builder.CreateConstInBoundsGEP1_32(builder.getInt64Ty(), function.getArg(kArguments), word++);
    return flow.define(builder.CreateLoad(type, address, name));
  };

  Arguments arguments;
  const int globals = kernel.global_count();
  for (int id = 0; id < globals; ++id)
    arguments.memories.push_back(load_word(builder.getPtrTy(), "m" + llvm::Twine(id)));
  const std::vector<size_t> offsets = scratch_offsets(kernel);
  auto offset = offsets.begin();
  for (const ir::Memory& memory : llvm::drop_begin(kernel.memories, globals)) {
    const std::string name = "m" + std::to_string(arguments.memories.size());
    arguments.memories.push_back(memory.space == ir::Space::table
                                     ? define_table(*function.getParent(), memory, name)
                                     : flow.define(builder.CreateConstInBoundsGEP1_64(
                                           builder.getInt8Ty(), function.getArg(kScratch), *offset++, name)));
  }
  for (int id = 0; id < kernel.size_count; ++id)
    arguments.sizes.push_back(load_word(builder.getInt64Ty(), "n" + llvm::Twine(id)));
  for (const ir::DType dtype : kernel.scalars) {
    llvm::Value* bits =
        builder.CreateTrunc(load_word(builder.getInt64Ty(), "s" + llvm::Twine(arguments.scalars.size())),
                            builder.getIntNTy(ir::bit_size(dtype)));
    arguments.scalars.push_back(
        flow.define(dtype == ir::DType::boolean
                        ? builder.CreateIsNotNull(bits)
                        : builder.CreateBitCast(bits, register_type(builder.getContext(), {dtype, 1}))));
  }
  return arguments;
}

class KernelEmitter {
 public:
  KernelEmitter(const ir::Kernel& kernel, const ir::Target& target, llvm::Function& function)
      : kernel_(kernel),
        target_(target),
        function_(function),
        builder_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
        flow_(builder_),
        arguments_(load_arguments(kernel, function, flow_)),
        indices_(flow_, kernel.index_dtype, arguments_.sizes),
        memory_(flow_, indices_, target, kernel.memories, arguments_.memories),
        values_(kernel.types.size()) {}

  void run() {
    emit(kernel_.body);
    memory_.finish();
    builder_.CreateRetVoid();
    for (const auto& [before, after] : outlined_) outline_between(before, after);
  }

 private:
  int lanes_of(ir::ValueId id) const { return kernel_.types[id].lanes; }
  llvm::Type* element_type(ir::ValueId id) const {
    return register_type(builder_.getContext(), {kernel_.types[id].dtype, 1});
  }

  // Without mask registers, LLVM takes a vector of i1 apart into scalars between basic blocks, if it has more
  // lanes than a register has bytes. So such a value is kept as bytes of 0 or -1.
  bool is_kept_as_bytes(ir::ValueId id, int lanes) const {
    return kernel_.types[id].dtype == ir::DType::boolean && lanes > target_.vector_bytes &&
           !target_.has_avx512;
  }
  // The value in so many lanes, as it is kept.
  llvm::Value* kept(ir::ValueId id, int lanes) {
    const bool widens = is_kept_as_bytes(id, lanes) && !is_kept_as_bytes(id, lanes_of(id));
    return flow_.broadcast(widens ? flow_.share(as_bytes(values_[id])) : values_[id], lanes);
  }
  llvm::Value* as_bytes(llvm::Value* flags) {
    return builder_.CreateSExt(flags, flags->getType()->getWithNewBitWidth(8));
  }

  void define(ir::ValueId id, llvm::Value* value) {
    if (is_kept_as_bytes(id, lanes_of(id))) value = as_bytes(value);
    values_[id] = flow_.broadcast(flow_.define(value), lanes_of(id));
  }
  llvm::Value* use(ir::ValueId id, int lanes) {
    return is_kept_as_bytes(id, lanes) ? builder_.CreateIsNeg(kept(id, lanes)) : kept(id, lanes);
  }
  llvm::Value* use(ir::ValueId id) { return use(id, lanes_of(id)); }

  void emit(const std::vector<ir::Statement>& body) {
    for (const ir::Statement& statement : body)
      std::visit([this](const auto& alternative) { this->emit(alternative); }, statement.variant());
  }

  void emit(const ir::Constant& constant) {
    llvm::Type* type = element_type(constant.result);
    llvm::Value* bits = type->isIntegerTy(1)
                            ? builder_.getInt1(constant.value.bits != 0)
                            : builder_.getIntN(type->getScalarSizeInBits(), constant.value.bits);
    define(constant.result, builder_.CreateBitCast(bits, type));
  }

  void emit(const ir::ScalarArgument& argument) {
    define(argument.result, arguments_.scalars[argument.index]);
  }

  void emit(const ir::IndexValue& value) {
    llvm::Value* index = indices_.value(value.index, indices_.all_lanes(lanes_of(value.result)));
    llvm::Type* type = index->getType()->getWithNewType(element_type(value.result));
    define(value.result, flow_.share(builder_.CreateSExtOrTrunc(index, type)));
  }

  void emit(const ir::Predicate& predicate) {
    define(predicate.result,
           indices_.holds(predicate.conditions, indices_.all_lanes(lanes_of(predicate.result))));
  }

  // The condition of a select, from one flag for all lanes. Without mask registers, a broadcast of the flag
  // itself would be widened again at each use. So one register holds it in the width of the elements.
  llvm::Value* choice_for_all(llvm::Value* flag, ir::Type type) {
    if (target_.has_avx512 || llvm::isa<llvm::Constant>(flag)) return flow_.broadcast(flag, type.lanes);
    const int bytes = byte_size(type.dtype);
    const int held = std::min(type.lanes, target_.vector_bytes / bytes);
    llvm::Value* mask =
        flow_.broadcast(flow_.share(builder_.CreateSExt(flag, builder_.getIntNTy(8 * bytes))), held);
    llvm::SmallVector<int, 64> repeated(type.lanes);
    for (int lane = 0; lane < type.lanes; ++lane) repeated[lane] = lane % held;
    return builder_.CreateIsNeg(builder_.CreateShuffleVector(mask, repeated));
  }

  void emit(const ir::Compute& compute) {
    const ir::Type type = kernel_.types[compute.result];
    Values operands;
    for (const ir::ValueId id : compute.operands) {
      const bool is_shared_choice =
          compute.op == ir::Op::select && operands.empty() && lanes_of(id) < type.lanes;
      operands.push_back(is_shared_choice ? choice_for_all(values_[id], type) : use(id, type.lanes));
    }
    define(compute.result, emit_elementwise(builder_, target_, compute.op, type,
                                            kernel_.types[compute.operands.back()].dtype, operands));
  }

  MemoryEmitter::Computed computed(const ir::Access& access) {
    return {access.offset ? use(*access.offset) : nullptr, access.mask ? use(*access.mask) : nullptr};
  }

  void emit(const ir::Load& load) {
    define(load.result, memory_.load(load.access, computed(load.access), lanes_of(load.result)));
  }
  void emit(const ir::Store& store) {
    memory_.store(store, computed(store.access), use(store.value, store.lanes));
  }
  void emit(const ir::Prefetch& prefetch) { memory_.prefetch(prefetch); }

  void emit(const ir::Shuffle& shuffle) {
    const auto as_vector = [&](ir::ValueId id) {
      if (lanes_of(id) > 1) return use(id);
      return builder_.CreateInsertElement(llvm::FixedVectorType::get(element_type(id), 1), values_[id],
                                          uint64_t{0});
    };
    llvm::Value* first = as_vector(shuffle.sources.front());
    llvm::Value* result =
        shuffle.sources.size() == 1
            ? builder_.CreateShuffleVector(first, shuffle.pattern)
            : builder_.CreateShuffleVector(first, as_vector(shuffle.sources.back()), shuffle.pattern);
    define(shuffle.result,
           shuffle.pattern.size() == 1 ? builder_.CreateExtractElement(result, uint64_t{0}) : result);
  }

  void emit(const ir::Permute& permute) {
    define(permute.result, emit_permute(builder_, target_, values_[permute.table],
                                        use(permute.index, lanes_of(permute.result))));
  }

  void emit(const ir::Reinterpret& same) {
    define(same.result,
           builder_.CreateBitCast(values_[same.value],
                                  register_type(builder_.getContext(), kernel_.types[same.result])));
  }

  void emit(const ir::Dot& dot) {
    const int lanes = lanes_of(dot.result);
    define(dot.result, emit_dot(builder_, target_, {use(dot.left, lanes), dot.left_elements},
                                {use(dot.right, lanes), dot.right_elements}, use(dot.sum, lanes)));
  }

  static void emit(const ir::GpuStatement auto& /*statement*/) {
    ir::fail("a CPU kernel has a GPU's statement");
  }

  void emit(const ir::Loop& loop) {
    Values carried;
    for (const ir::Carried& value : loop.carried)
      carried.push_back(kept(value.initial, lanes_of(value.current)));
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    const size_t outlined_earlier = outlined_.size();
    carried = emit_iterations(loop, std::move(carried));
    if (outlined_.size() == outlined_earlier && before != builder_.GetInsertBlock() &&
        surrounds_register_loop(loop, kernel_, target_))
      outlined_.emplace_back(before, builder_.GetInsertBlock());
    for (size_t k = 0; k < carried.size(); ++k) define(loop.carried[k].result, carried[k]);
  }

  Values emit_iterations(const ir::Loop& loop, Values carried) {
    const auto body = [&](llvm::Value* counter, const Values& current) {
      return emit_iteration(loop, counter, current);
    };
    switch (loop.kind) {
      case ir::LoopKind::serial: {
        llvm::Value* begin = indices_.value(loop.begin);
        return flow_.loop(begin, indices_.value(loop.end), carried, body);
      }
      case ir::LoopKind::unrolled:
        for (int64_t k = loop.begin.constant_term(); k < loop.end.constant_term(); ++k)
          carried = body(builder_.getInt64(k), carried);
        return carried;
      case ir::LoopKind::conditional:
        return flow_.loop_while(carried, body);
      case ir::LoopKind::parallel:
        return flow_.loop(function_.getArg(kFirstTask), function_.getArg(kEndTask), carried, body);
      default:
        ir::fail("a CPU kernel has no grid, block or lane loop");
    }
  }

  Values emit_iteration(const ir::Loop& loop, llvm::Value* counter, const Values& current) {
    if (counter != nullptr) indices_.bind(loop, counter);
    for (size_t k = 0; k < current.size(); ++k) define(loop.carried[k].current, current[k]);
    emit(loop.body);
    Values next;
    for (const ir::Carried& value : loop.carried) next.push_back(kept(value.next, lanes_of(value.current)));
    return next;
  }

  const ir::Kernel& kernel_;
  const ir::Target& target_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  ControlFlow flow_;
  Arguments arguments_;
  IndexEmitter indices_;
  MemoryEmitter memory_;
  std::vector<llvm::Value*> values_;
  std::vector<std::pair<llvm::BasicBlock*, llvm::BasicBlock*>> outlined_;  // the blocks around each such loop
};

}  // namespace

void emit_kernel(const ir::Kernel& kernel, const ir::Target& target, llvm::Module& module) {
  KernelEmitter(kernel, target, *declare_function(module, kernel.name, target)).run();
}

}  // namespace plait::codegen
