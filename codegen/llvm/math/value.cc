#include "codegen/llvm/math/value.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include <absl/strings/str_cat.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/llvm/math/masks.h"
#include "ir/check.h"
#include "ir/overloaded.h"

namespace plait::codegen::math {
namespace {

using Instruction = llvm::Instruction;
using Predicate = llvm::CmpInst::Predicate;

llvm::IRBuilderBase& builder_of(const Value& x) { return x.context().builder; }

llvm::Type* with_lanes(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

llvm::Type* type_beside(const Value& x, DType dtype) {
  return llvm_type(builder_of(x).getContext(), dtype, x.context().lanes);
}

Value first_value(std::initializer_list<Operand> operands) {
  for (const Operand& operand : operands) {
    if (operand.value() != nullptr) return *operand.value();
  }
  ir::fail("a formula needs a value among its operands");
}

std::pair<Value, Value> unify(const Operand& a, const Operand& b) {
  const Value model = first_value({a, b});
  return {a.beside(model), b.beside(model)};
}

template <class Choice>
Choice by_dtype(DType dtype, Choice if_float, Choice if_signed, Choice if_unsigned) {
  ir::check(!ir::is_narrow_float(dtype), "a narrow float is widened before arithmetic");
  if (ir::is_float(dtype)) return if_float;
  return ir::is_signed(dtype) ? if_signed : if_unsigned;
}

Value binary(const Operand& a, const Operand& b, Instruction::BinaryOps if_float,
             Instruction::BinaryOps if_signed, Instruction::BinaryOps if_unsigned) {
  const auto [x, y] = unify(a, b);
  const Instruction::BinaryOps opcode = by_dtype(x.dtype(), if_float, if_signed, if_unsigned);
  return {x.context(), builder_of(x).CreateBinOp(opcode, x.get(), y.get()), x.dtype()};
}

Value bitwise(const Operand& a, const Operand& b, Instruction::BinaryOps opcode) {
  return binary(a, b, opcode, opcode, opcode);
}

Value compare(const Operand& a, const Operand& b, Predicate if_float, Predicate if_signed,
              Predicate if_unsigned) {
  const auto [x, y] = unify(a, b);
  const Predicate predicate = by_dtype(x.dtype(), if_float, if_signed, if_unsigned);
  return {x.context(), builder_of(x).CreateCmp(predicate, x.get(), y.get()), DType::boolean};
}

Value float_intrinsic(llvm::Intrinsic::ID id, std::initializer_list<Operand> operands) {
  const Value model = first_value(operands);
  llvm::SmallVector<llvm::Value*, 3> arguments;
  for (const Operand& operand : operands) arguments.push_back(operand.beside(model).get());
  return {model.context(), builder_of(model).CreateIntrinsic(id, {model.get()->getType()}, arguments),
          model.dtype()};
}

llvm::BasicBlock* new_block(llvm::IRBuilderBase& builder, const char* name) {
  return llvm::BasicBlock::Create(builder.getContext(), name, builder.GetInsertBlock()->getParent());
}

// In the entry block, so that a loop does not grow the stack.
llvm::Value* stack_slot(llvm::IRBuilderBase& builder, llvm::Type* type) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::Value* call_scalar(llvm::IRBuilderBase& builder, const std::string& name,
                         llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::Type* type = arguments.front()->getType();
  const llvm::SmallVector<llvm::Type*, 3> parameters(arguments.size(), type);
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  llvm::CallInst* call = builder.CreateCall(
      module.getOrInsertFunction(name, llvm::FunctionType::get(type, parameters, false)), arguments);
  // LLVM would fold or rewrite a builtin, and a scalar could then differ from a vector's lane.
  call->addFnAttr(llvm::Attribute::NoBuiltin);
  call->addFnAttr(llvm::Attribute::WillReturn);
  call->setDoesNotThrow();
  call->setDoesNotAccessMemory();  // nobody reads errno
  return call;
}

int lanes_of(llvm::Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

// The lanes [first, first + count) of a scalar or a vector. Those past its end are poison.
llvm::Value* slice(llvm::IRBuilderBase& builder, llvm::Value* value, int first, int count) {
  if (!value->getType()->isVectorTy()) {
    return builder.CreateInsertElement(with_lanes(value->getType(), count), value, uint64_t{0});
  }
  if (count == 1) return builder.CreateExtractElement(value, first);
  if (count == lanes_of(value) && first == 0) return value;
  llvm::SmallVector<int, 64> mask;
  for (int lane = first; lane < first + count; ++lane) {
    mask.push_back(lane < lanes_of(value) ? lane : llvm::PoisonMaskElem);
  }
  return builder.CreateShuffleVector(value, mask);
}

llvm::Value* concatenate(llvm::IRBuilderBase& builder, llvm::Value* front, llvm::Value* back) {
  llvm::SmallVector<int, 64> mask(lanes_of(front) + lanes_of(back));
  std::iota(mask.begin(), mask.end(), 0);
  return builder.CreateShuffleVector(front, slice(builder, back, 0, lanes_of(front)), mask);
}

llvm::Function* declare_intrinsic(llvm::Module* module, std::string_view name) {
#if LLVM_VERSION_MAJOR >= 20
  return llvm::Intrinsic::getOrInsertDeclaration(module, llvm::Intrinsic::lookupIntrinsicID(name));
#else
  return llvm::Intrinsic::getDeclaration(module, llvm::Function::lookupIntrinsicID(name));
#endif
}

llvm::Value* constant_table(llvm::Type* type, std::span<const double> table) {
  llvm::SmallVector<llvm::Constant*, 16> entries;
  for (size_t lane = 0; lane < llvm::cast<llvm::FixedVectorType>(type)->getNumElements(); ++lane)
    entries.push_back(llvm::ConstantFP::get(type->getScalarType(), table[lane % table.size()]));
  return llvm::ConstantVector::get(entries);
}

// The function that computes the formula on a register of each argument, for the kernel that is being
// emitted.
llvm::Function* function_of(std::string_view name, Formula formula, const Value& model, size_t arity) {
  llvm::Function* kernel = builder_of(model).GetInsertBlock()->getParent();
  llvm::Module& module = *kernel->getParent();
  // Functions before the kernel may be for another target. If one has this name, LLVM adds a suffix to ours.
  const std::string symbol = absl::StrCat(kernel->getName().str(), ".", std::string(name), ".",
                                          std::string(ir::name(model.dtype())));
  for (llvm::Function& function : llvm::make_range(kernel->getIterator(), module.end())) {
    if (function.getName().starts_with(symbol)) return &function;
  }

  const int lanes = model.target().vector_bytes / ir::byte_size(model.dtype());
  llvm::Type* type = llvm_type(module.getContext(), model.dtype(), lanes);
  auto* function = llvm::Function::Create(llvm::FunctionType::get(type, std::vector(arity, type), false),
                                          llvm::Function::InternalLinkage, symbol, module);
  function->addFnAttrs(llvm::AttrBuilder(module.getContext(), kernel->getAttributes().getFnAttrs()));
  function->setDoesNotAccessMemory();
  function->setWillReturn();
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  const Context context{builder, model.target(), lanes};
  std::vector<Value> parameters;
  for (llvm::Argument& parameter : function->args())
    parameters.emplace_back(context, &parameter, model.dtype());
  builder.CreateRet(formula(parameters).get());
  return function;
}

// As slice(), but the lanes past the end repeat the last one.
llvm::Value* full_slice(const Value& x, int first, int count) {
  if (x.context().lanes == 1) return builder_of(x).CreateVectorSplat(count, x.get());
  llvm::SmallVector<int, 64> mask;
  for (int lane = first; lane < first + count; ++lane) mask.push_back(std::min(lane, x.context().lanes - 1));
  return builder_of(x).CreateShuffleVector(x.get(), mask);
}

}  // namespace

llvm::Type* llvm_type(llvm::LLVMContext& context, DType dtype, int lanes) {
  if (dtype == DType::f32) return with_lanes(llvm::Type::getFloatTy(context), lanes);
  if (dtype == DType::f64) return with_lanes(llvm::Type::getDoubleTy(context), lanes);
  return with_lanes(llvm::Type::getIntNTy(context, dtype == DType::boolean ? 1 : ir::bit_size(dtype)), lanes);
}

Value Value::splat(ir::Literal literal) const {
  llvm::Type* type = type_beside(*this, literal.dtype);
  llvm::Type* integer = with_lanes(context_->builder.getIntNTy(type->getScalarSizeInBits()), context_->lanes);
  return {*context_, context_->builder.CreateBitCast(llvm::ConstantInt::get(integer, literal.bits), type),
          literal.dtype};
}

std::optional<ir::Literal> Value::constant() const {
  const auto* lane = llvm::dyn_cast<llvm::Constant>(value_);
  if (lane != nullptr && context_->lanes > 1) lane = lane->getSplatValue();
  if (const auto* integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(lane)) {
    return ir::Literal{dtype_, integer->getZExtValue()};
  }
  if (const auto* real = llvm::dyn_cast_or_null<llvm::ConstantFP>(lane)) {
    return ir::Literal{dtype_, real->getValueAPF().bitcastToAPInt().getZExtValue()};
  }
  return std::nullopt;
}

Value Value::reinterpret(DType to) const {
  return {*context_, context_->builder.CreateBitCast(value_, type_beside(*this, to)), to};
}

Value Value::bits() const {
  for (const DType candidate : {DType::u8, DType::u16, DType::u32}) {
    if (ir::byte_size(candidate) == ir::byte_size(dtype_)) return reinterpret(candidate);
  }
  return reinterpret(DType::u64);
}

Value Value::convert(DType to) const {
  llvm::Type* type = type_beside(*this, to);
  const auto opcode = llvm::CastInst::getCastOpcode(value_, ir::is_signed(dtype_), type, ir::is_signed(to));
  return {*context_, context_->builder.CreateCast(opcode, value_, type), to};
}

Value Operand::beside(const Value& other) const {
  if (value() == nullptr) return other.splat(std::get<ir::Literal>(content_).cast(other.dtype()));
  ir::check(value()->dtype() == other.dtype(), "the operands of a formula have one dtype");
  return *value();
}

Value operator-(Value x) {
  if (!ir::is_float(x.dtype())) return 0 - x;
  return {x.context(), builder_of(x).CreateFNeg(x.get()), x.dtype()};
}

Value operator~(Value x) { return x ^ -1; }

Value operator+(Operand a, Operand b) {
  return binary(a, b, Instruction::FAdd, Instruction::Add, Instruction::Add);
}
Value operator-(Operand a, Operand b) {
  return binary(a, b, Instruction::FSub, Instruction::Sub, Instruction::Sub);
}
Value operator*(Operand a, Operand b) {
  return binary(a, b, Instruction::FMul, Instruction::Mul, Instruction::Mul);
}
Value operator/(Operand a, Operand b) {
  auto [x, y] = unify(a, b);
  // LLVM 19 takes a lane that is known to be 0 in both vectors for 0 in their quotient, and then drops a
  // select that would have replaced its NaN. The fence, which takes no instruction, hides the dividend's
  // lanes.
  if (ir::is_float(x.dtype()) && x.get()->getType()->isVectorTy())
    x = {x.context(), builder_of(x).CreateArithmeticFence(x.get(), x.get()->getType()), x.dtype()};
  return binary(x, y, Instruction::FDiv, Instruction::SDiv, Instruction::UDiv);
}
Value operator&(Operand a, Operand b) { return bitwise(a, b, Instruction::And); }
Value operator|(Operand a, Operand b) { return bitwise(a, b, Instruction::Or); }
Value operator^(Operand a, Operand b) { return bitwise(a, b, Instruction::Xor); }
Value operator<<(Operand a, Operand b) { return bitwise(a, b, Instruction::Shl); }
Value operator>>(Operand a, Operand b) {
  return bitwise(a, b, ir::is_signed(first_value({a, b}).dtype()) ? Instruction::AShr : Instruction::LShr);
}

Value operator==(Operand a, Operand b) {
  return compare(a, b, Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ);
}
Value operator!=(Operand a, Operand b) {
  return compare(a, b, Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE);
}
Value operator<(Operand a, Operand b) {
  return compare(a, b, Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT);
}
Value operator<=(Operand a, Operand b) {
  return compare(a, b, Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE);
}

Value select(Value condition, Operand if_true, Operand if_false) {
  const auto [x, y] = unify(if_true, if_false);
  return {x.context(), builder_of(x).CreateSelect(condition_for(condition, x.dtype()), x.get(), y.get()),
          x.dtype()};
}

Value abs(Value x) { return float_intrinsic(llvm::Intrinsic::fabs, {x}); }
Value copysign(Operand magnitude, Operand sign) {
  return float_intrinsic(llvm::Intrinsic::copysign, {magnitude, sign});
}
Value floor(Value x) { return float_intrinsic(llvm::Intrinsic::floor, {x}); }
Value ceil(Value x) { return float_intrinsic(llvm::Intrinsic::ceil, {x}); }
Value round(Value x) { return float_intrinsic(llvm::Intrinsic::rint, {x}); }
Value trunc(Value x) { return float_intrinsic(llvm::Intrinsic::trunc, {x}); }
Value sqrt(Value x) { return float_intrinsic(llvm::Intrinsic::sqrt, {x}); }
Value fma(Operand a, Operand b, Operand c) { return float_intrinsic(llvm::Intrinsic::fma, {a, b, c}); }

Value native_from_f16(Value x) {
  llvm::IRBuilderBase& builder = builder_of(x);
  llvm::Value* half = builder.CreateBitCast(x.get(), with_lanes(builder.getHalfTy(), x.context().lanes));
  return {x.context(), builder.CreateFPExt(half, type_beside(x, DType::f32)), DType::f32};
}

Value native_to_f16(Value x) {
  llvm::IRBuilderBase& builder = builder_of(x);
  llvm::Value* half = builder.CreateFPTrunc(x.get(), with_lanes(builder.getHalfTy(), x.context().lanes));
  return {x.context(), builder.CreateBitCast(half, type_beside(x, DType::f16)), DType::f16};
}

Value native_to_bf16(Value x) {
  constexpr int kRegister = 16;
  llvm::IRBuilderBase& builder = builder_of(x);
  llvm::Module* module = builder.GetInsertBlock()->getModule();
  llvm::Value* whole = nullptr;
  for (int first = 0; first < x.context().lanes; first += 2 * kRegister) {
    llvm::Value* low = slice(builder, x.get(), first, kRegister);
    llvm::Value* part =
        x.context().lanes <= kRegister
            ? builder.CreateCall(declare_intrinsic(module, "llvm.x86.avx512bf16.cvtneps2bf16.512"), {low})
            : builder.CreateCall(declare_intrinsic(module, "llvm.x86.avx512bf16.cvtne2ps2bf16.512"),
                                 {slice(builder, x.get(), first + kRegister, kRegister), low});
    part = builder.CreateBitCast(part, with_lanes(builder.getInt16Ty(), lanes_of(part)));
    whole = whole == nullptr ? part : concatenate(builder, whole, part);
  }
  return {x.context(), slice(builder, whole, 0, x.context().lanes), DType::bf16};
}

Value in_high_halves(Value x) {
  const int lanes = x.context().lanes;
  llvm::IRBuilderBase& builder = builder_of(x);
  llvm::Value* joined = builder.CreateShuffleVector(llvm::Constant::getNullValue(x.get()->getType()), x.get(),
                                                    llvm::createInterleaveMask(lanes, 2));
  return {x.context(), builder.CreateBitCast(joined, type_beside(x, DType::u32)), DType::u32};
}

Value keeping_uniform(Value x, absl::FunctionRef<Value(Value)> function) {
  llvm::Value* number = x.context().lanes > 1 ? llvm::getSplatValue(x.get()) : nullptr;
  if (number == nullptr) return function(x);
  const Context one_lane{builder_of(x), x.target(), 1};
  const Value result = function({one_lane, number, x.dtype()});
  return {x.context(), builder_of(x).CreateVectorSplat(x.context().lanes, result.get()), result.dtype()};
}

Value call_libm(std::string_view name, std::span<const Value> arguments) {
  const Value& model = arguments.front();
  const Context& context = model.context();
  llvm::IRBuilderBase& builder = context.builder;
  const std::string symbol = std::string(name) + (model.dtype() == DType::f32 ? "f" : "");
  llvm::SmallVector<llvm::Value*, 3> scalars;
  if (context.lanes == 1) {
    for (const Value& argument : arguments) scalars.push_back(argument.get());
    return {context, call_scalar(builder, symbol, scalars), model.dtype()};
  }

  // A loop over copies on the stack. The results overwrite the first copy.
  llvm::Type* type = model.get()->getType();
  llvm::Type* element = type->getScalarType();
  llvm::SmallVector<llvm::Value*, 3> slots;
  for (const Value& argument : arguments) {
    slots.push_back(stack_slot(builder, type));
    builder.CreateStore(argument.get(), slots.back());
  }
  const Context one_lane{builder, context.target, 1};
  const auto call_on_lane = [&](const State& lane) {
    const auto address = [&](llvm::Value* slot) { return builder.CreateGEP(element, slot, lane[0].get()); };
    for (llvm::Value* slot : slots) scalars.push_back(builder.CreateLoad(element, address(slot)));
    builder.CreateStore(call_scalar(builder, symbol, scalars), address(slots.front()));
    return State{lane[0] + 1};
  };
  iterate({Value(one_lane, builder.getInt64(0), DType::i64)}, call_on_lane,
          [&](const State& lane) { return lane[0] < context.lanes; });
  return {context, builder.CreateLoad(type, slots.front()), model.dtype()};
}

Value call_intrinsic(const Context& context, std::string_view name, DType result,
                     std::initializer_list<IntrinsicArgument> arguments) {
  llvm::IRBuilderBase& builder = context.builder;
  llvm::Function* intrinsic = declare_intrinsic(builder.GetInsertBlock()->getModule(), name);
  const int width = lanes_of(intrinsic->getArg(0));
  llvm::Value* whole = nullptr;
  for (int first = 0; first < context.lanes; first += width) {
    llvm::SmallVector<llvm::Value*, 5> actuals;
    for (const IntrinsicArgument& argument : arguments) {
      llvm::Type* type = intrinsic->getArg(actuals.size())->getType();
      actuals.push_back(std::visit(
          ir::Overloaded{
              [&](const Value& value) { return slice(builder, value.get(), first, width); },
              [&](int integer) -> llvm::Value* { return llvm::ConstantInt::getSigned(type, integer); },
              [&](std::span<const double> table) { return constant_table(type, table); }},
          argument));
    }
    llvm::Value* part = builder.CreateCall(intrinsic, actuals);
    whole = whole == nullptr ? part : concatenate(builder, whole, part);
  }
  return {context, slice(builder, whole, 0, context.lanes), result};
}

Value gather(std::span<const double> table, Value index) {
  llvm::IRBuilderBase& builder = builder_of(index);
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  llvm::Constant* data =
      llvm::ConstantDataArray::get(module.getContext(), llvm::ArrayRef(table.data(), table.size()));
  auto* global = llvm::cast<llvm::GlobalVariable>(
      module.getOrInsertGlobal(absl::StrCat("table.", module.global_size()), data->getType()));
  global->setInitializer(data);
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::PrivateLinkage);

  // Lane by lane, as few CPUs gather faster than that.
  const auto entry = [&](llvm::Value* position) {
    llvm::Value* address =
        builder.CreateGEP(builder.getDoubleTy(), global, builder.CreateZExt(position, builder.getInt64Ty()));
    return builder.CreateLoad(builder.getDoubleTy(), address);
  };
  if (index.context().lanes == 1) return {index.context(), entry(index.get()), DType::f64};
  llvm::Value* entries = llvm::PoisonValue::get(type_beside(index, DType::f64));
  for (int lane = 0; lane < index.context().lanes; ++lane)
    entries =
        builder.CreateInsertElement(entries, entry(builder.CreateExtractElement(index.get(), lane)), lane);
  return {index.context(), entries, DType::f64};
}

Value out_of_line(std::string_view name, Formula formula, std::initializer_list<Value> arguments) {
  const Value& model = *arguments.begin();
  llvm::IRBuilderBase& builder = builder_of(model);
  llvm::Function* function = function_of(name, formula, model, arguments.size());
  const int width = lanes_of(function->getArg(0));
  llvm::Value* whole = nullptr;
  for (int first = 0; first < model.context().lanes; first += width) {
    llvm::SmallVector<llvm::Value*, 3> actuals;
    for (const Value& argument : arguments) actuals.push_back(full_slice(argument, first, width));
    llvm::Value* part = builder.CreateCall(function, actuals);
    whole = whole == nullptr ? part : concatenate(builder, whole, part);
  }
  return {model.context(), slice(builder, whole, 0, model.context().lanes), model.dtype()};
}

Value select_rarely(Value condition, absl::FunctionRef<Value()> rare, Value usual) {
  constexpr uint32_t kOddsAgainst = 1000;
  llvm::IRBuilderBase& builder = builder_of(usual);
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* detour = new_block(builder, "rare");
  llvm::BasicBlock* after = new_block(builder, "rare.end");
  builder.CreateCondBr(any_lane(condition), detour, after,
                       llvm::MDBuilder(builder.getContext()).createBranchWeights(1, kOddsAgainst));

  builder.SetInsertPoint(detour);
  const Value mixed = select(condition, rare(), usual);
  llvm::BasicBlock* detour_end = builder.GetInsertBlock();
  builder.CreateBr(after);

  builder.SetInsertPoint(after);
  llvm::PHINode* result = builder.CreatePHI(usual.get()->getType(), 2);
  result->addIncoming(usual.get(), before);
  result->addIncoming(mixed.get(), detour_end);
  return {usual.context(), result, usual.dtype()};
}

State iterate(const State& initial, absl::FunctionRef<State(const State&)> step,
              absl::FunctionRef<Value(const State&)> unfinished) {
  llvm::IRBuilderBase& builder = builder_of(initial.front());
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* body = new_block(builder, "iterate");
  builder.CreateBr(body);

  builder.SetInsertPoint(body);
  State current;
  for (const Value& value : initial) {
    llvm::PHINode* phi = builder.CreatePHI(value.get()->getType(), 2);
    phi->addIncoming(value.get(), before);
    current.emplace_back(value.context(), phi, value.dtype());
  }
  State next = step(current);
  llvm::Value* again = any_lane(unfinished(next));
  for (size_t i = 0; i < next.size(); ++i) {
    llvm::cast<llvm::PHINode>(current[i].get())->addIncoming(next[i].get(), builder.GetInsertBlock());
  }
  llvm::BasicBlock* after = new_block(builder, "iterate.end");
  builder.CreateCondBr(again, body, after);
  builder.SetInsertPoint(after);
  return next;
}

}  // namespace plait::codegen::math
