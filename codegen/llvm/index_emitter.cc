#include "codegen/llvm/index_emitter.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include <llvm/IR/IntrinsicInst.h>

#include "ir/check.h"

namespace plait::codegen {
namespace {

using Binary = llvm::Instruction::BinaryOps;

bool varies(const llvm::Value* value) { return value->getType()->isVectorTy(); }

int lane_count(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

}  // namespace

IndexEmitter::IndexEmitter(ControlFlow& flow, ir::DType index_dtype, Values sizes)
    : flow_(flow),
      builder_(flow.builder()),
      lane_type_(builder_.getIntNTy(ir::bit_size(index_dtype))),
      sizes_(std::move(sizes)) {}

void IndexEmitter::bind(const ir::Loop& loop, llvm::Value* counter) {
  variables_[loop.variable] = counter;
  bounds_.set_range(loop.variable, loop.begin, loop.end);
}

Lanes IndexEmitter::all_lanes(int count) const {
  if (count == 1) return one_lane(0, 1);
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return chosen_lanes(lanes, count);
}

Lanes IndexEmitter::chosen_lanes(std::span<const int> lanes, int count) const {
  llvm::SmallVector<llvm::Constant*, 64> numbers;
  for (const int lane : lanes) numbers.push_back(llvm::ConstantInt::get(lane_type_, lane));
  return {llvm::ConstantVector::get(numbers), count};
}

llvm::Value* IndexEmitter::value(const ir::Expr& expr, Lanes lanes) {
  auto [all, varying] = addends(expr, lanes);
  all.append(varying);
  all.push_back(builder_.getInt64(expr.constant_term()));
  return fold(Binary::Add, all, 0);
}

// The comparisons stay where they are used: on a target with no mask registers, a mask that crosses from one
// basic block to another is packed and unpacked on the way.
llvm::Value* IndexEmitter::holds(std::span<const ir::Expr> conditions, Lanes lanes) {
  llvm::Value* all = nullptr;
  for (const ir::Expr& condition : conditions) {
    // uniform + varying >= 0  ->  uniform >= -varying, whose right side is most often a constant.
    auto [uniform, varying] = addends(condition, lanes);
    uniform.push_back(builder_.getInt64(condition.constant_term()));
    llvm::Value* limit = binary(Binary::Sub, builder_.getInt64(0), fold(Binary::Add, varying, 0));
    llvm::Value* one = builder_.CreateICmpSGE(widen(fold(Binary::Add, uniform, 0), limit), limit);
    all = all == nullptr ? one
                         : builder_.CreateAnd(flow_.broadcast(all, lane_count(one)),
                                              flow_.broadcast(one, lane_count(all)));
  }
  return all == nullptr ? builder_.getTrue() : all;
}

// Steps through a pointer for each depth, so that an inner loop adds only its own part. The last two steps
// are not shared, since instruction selection folds them into an access only within one basic block.
llvm::Value* IndexEmitter::address(llvm::Type* element, llvm::Value* base, const ir::Expr& index,
                                   Lanes lanes) {
  auto [uniform, varying] = addends(index, lanes);
  llvm::Value* constant = builder_.getInt64(index.constant_term());
  std::map<int, Values> by_depth;
  for (llvm::Value* addend : uniform) {
    if (llvm::isa<llvm::Constant>(addend)) {
      constant = builder_.CreateAdd(constant, addend);
    } else {
      by_depth[flow_.depth_of(addend)].push_back(addend);
    }
  }
  for (const auto& [depth, part] : by_depth)
    base = flow_.share(builder_.CreateGEP(element, base, fold(Binary::Add, part, 0)));
  if (constant != builder_.getInt64(0)) base = builder_.CreateGEP(element, base, constant);
  if (varying.empty()) return base;
  return builder_.CreateGEP(element, base, fold(Binary::Add, varying, 0));
}

IndexEmitter::Addends IndexEmitter::addends(const ir::Expr& expr, Lanes lanes) {
  Addends result;
  for (const ir::Term& term : expr.terms()) {
    llvm::Value* addend = value(term, lanes);
    (varies(addend) ? result.varying : result.uniform).push_back(addend);
  }
  return result;
}

llvm::Value* IndexEmitter::value(const ir::Term& term, Lanes lanes) {
  Values factors = {builder_.getInt64(term.coefficient)};
  for (const ir::Atom& atom : term.factors) factors.push_back(value(atom, lanes));
  return fold(Binary::Mul, factors, 1);
}

llvm::Value* IndexEmitter::value(const ir::Atom& atom, Lanes lanes) {
  switch (atom.kind) {
    case ir::Atom::Kind::size:
      return sizes_[atom.id];
    case ir::Atom::Kind::variable:
      return atom.id == ir::kLane ? lanes.numbers : variables_[atom.id];
    case ir::Atom::Kind::floor_div:
    case ir::Atom::Kind::mod:
      return divide(atom, lanes);
    case ir::Atom::Kind::min:
    case ir::Atom::Kind::max: {
      llvm::Value* left = value(atom.left(), lanes);
      return extreme(atom.kind == ir::Atom::Kind::min ? llvm::Intrinsic::smin : llvm::Intrinsic::smax, left,
                     value(atom.right(), lanes));
    }
  }
  ir::fail("unknown kind of atom");
}

llvm::Value* IndexEmitter::divide(const ir::Atom& division, Lanes lanes) {
  const bool wants_remainder = division.kind == ir::Atom::Kind::mod;
  llvm::Value* numerator = value(division.left(), lanes);
  const auto known = static_cast<uint64_t>(division.right().as_constant().value_or(0));
  if (std::has_single_bit(known)) {
    const int sign_bit = static_cast<int>(numerator->getType()->getScalarSizeInBits()) - 1;
    return wants_remainder ? binary(Binary::And, numerator, builder_.getInt64(known - 1))
                           : binary(Binary::AShr, numerator,
                                    builder_.getInt64(std::min(std::countr_zero(known), sign_bit)));
  }

  // A divisor is positive only where it is needed, and the division may move out of a loop that never runs.
  llvm::Value* divisor = value(division.right(), lanes);
  numerator = widen(numerator, divisor);
  divisor = extreme(llvm::Intrinsic::smax, widen(divisor, numerator), builder_.getInt64(1));

  llvm::Value* quotient = nullptr;
  bounds_.set_range(ir::kLane, 0, lanes.count);
  if (bounds_.proves_nonnegative(division.left())) {
    quotient = divide_nonnegative(numerator, divisor);
  } else {
    // floor(a / d) = ~(~a / d), given a < 0.
    llvm::Value* sign =
        binary(Binary::AShr, numerator, builder_.getInt64(numerator->getType()->getScalarSizeInBits() - 1));
    quotient = binary(Binary::Xor, divide_nonnegative(binary(Binary::Xor, numerator, sign), divisor), sign);
  }
  return wants_remainder ? binary(Binary::Sub, numerator, binary(Binary::Mul, quotient, divisor)) : quotient;
}

llvm::Value* IndexEmitter::divide_nonnegative(llvm::Value* numerator, llvm::Value* divisor) {
  llvm::Type* type = numerator->getType();
  if (llvm::isa<llvm::Constant>(divisor) || type->getScalarSizeInBits() > 32)
    return binary(Binary::UDiv, numerator, divisor);
  // Vector units divide only floats. A quotient of 32-bit integers in f64 never rounds up to an integer.
  llvm::Type* real = type->getWithNewType(builder_.getDoubleTy());
  llvm::Value* top = flow_.share(builder_.CreateSIToFP(numerator, real));
  llvm::Value* bottom = flow_.share(builder_.CreateSIToFP(divisor, real));
  return flow_.share(builder_.CreateFPToSI(binary(Binary::FDiv, top, bottom), type));
}

// Combines scalars before vectors, and from the outermost inwards, so that the most work leaves the loops.
llvm::Value* IndexEmitter::fold(Binary op, const Values& operands, int64_t identity) {
  llvm::Value* neutral = builder_.getInt64(identity);
  std::multimap<std::pair<bool, int>, llvm::Value*> ordered;
  for (llvm::Value* operand : operands) {
    if (operand != neutral) ordered.emplace(std::pair(varies(operand), flow_.depth_of(operand)), operand);
  }
  llvm::Value* result = neutral;
  for (const auto& [rank, operand] : ordered)
    result = result == neutral ? operand : binary(op, operand, result);
  return result;
}

llvm::Value* IndexEmitter::binary(Binary op, llvm::Value* a, llvm::Value* b) {
  a = widen(a, b);
  return flow_.share(builder_.CreateBinOp(op, a, widen(b, a)));
}

llvm::Value* IndexEmitter::extreme(llvm::Intrinsic::ID smin_or_smax, llvm::Value* a, llvm::Value* b) {
  a = widen(a, b);
  b = widen(b, a);
  // The builder folds no intrinsic, and a constant divisor has to stay one.
  if (llvm::isa<llvm::Constant>(a) && llvm::isa<llvm::Constant>(b))
    return builder_.CreateSelect(builder_.CreateICmp(llvm::MinMaxIntrinsic::getPredicate(smin_or_smax), a, b),
                                 a, b);
  return flow_.share(builder_.CreateBinaryIntrinsic(smin_or_smax, a, b));
}

// `value` with as many lanes as `other`, if that has more.
llvm::Value* IndexEmitter::widen(llvm::Value* value, llvm::Value* other) {
  if (varies(value) || !varies(other)) return value;
  return flow_.broadcast(flow_.share(builder_.CreateTrunc(value, lane_type_)), lane_count(other));
}

}  // namespace plait::codegen
