#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/kernel/kernel.h"

namespace plait::ir {
namespace {

bool is_power_of_two(int value) { return value > 0 && std::has_single_bit(static_cast<unsigned>(value)); }
bool is_index_dtype(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

// The loop that a block or lane loop stands in. The others stand in the kernel's own body.
std::optional<LoopKind> required_parent(LoopKind kind) {
  if (kind == LoopKind::block) return LoopKind::grid;
  if (kind == LoopKind::lane) return LoopKind::block;
  return std::nullopt;
}

class KernelVerifier {
 public:
  explicit KernelVerifier(const Kernel& kernel)
      : kernel_(kernel),
        states_(kernel.types.size(), State::undefined),
        runs_as_tasks_(kernel.find_loop(LoopKind::parallel) != nullptr ||
                       kernel.find_loop(LoopKind::grid) != nullptr) {}

  void run() {
    verify_signature();
    verify_body(kernel_.body);
  }

 private:
  enum class State : uint8_t { undefined, visible, expired };

  // Such as "v" and 3.
  void focus(const char* prefix, int id) { subject_ = {prefix, id}; }

  void require(bool holds, const char* rule) const {
    if (holds) return;
    const std::string place = subject_ ? absl::StrCat(" at ", subject_->first, subject_->second) : "";
    fail(absl::StrCat("a kernel breaks a rule", place, ": ", rule, "\n", to_string(kernel_)));
  }

  void verify_signature() {
    require(is_index_dtype(kernel_.index_dtype), "the index dtype is i32 or i64");
    require(kernel_.size_count >= 0, "the number of sizes is not negative");
    require(kernel_.shared_bytes() <= kMaxSharedBytesFromSm80, "shared memory is within its limit");
    const int globals = kernel_.global_count();
    for (int id = 0; id < std::ssize(kernel_.memories); ++id) {
      focus("m", id);
      const Memory& memory = kernel_.memories[id];
      require((memory.space == Space::global) == (id < globals), "global memories come first");
      require(is_power_of_two(memory.alignment), "an alignment is a power of two");
      require(memory.space == Space::global || memory.elements > 0, "shared and local memory has elements");
      require(std::ssize(memory.contents) == (memory.space == Space::table ? memory.elements : 0),
              "a table, and nothing else, lists its elements");
      require(memory.space != Space::table || !memory.written, "a table is not written");
      require(memory.space != Space::shared || kernel_.find_loop(LoopKind::grid) != nullptr,
              "only a kernel with a grid loop has shared memory");
    }
  }

  void verify_body(const std::vector<Statement>& body) {
    for (const Statement& statement : body) {
      is_last_ = &statement == &body.back();
      std::visit([this](const auto& alternative) { verify(alternative); }, statement.variant());
    }
  }

  Type type_of(ValueId id) const {
    require(static_cast<size_t>(id) < kernel_.types.size(), "every value has a type");
    require(is_power_of_two(kernel_.types[id].lanes), "lanes are a power of two");
    return kernel_.types[id];
  }

  // The type of a statement's result, which its own operands cannot see yet.
  Type begin_definition(ValueId id) {
    focus("v", id);
    return type_of(id);
  }

  void define(ValueId id) {
    require(states_[id] == State::undefined, "a value is defined once");
    states_[id] = State::visible;
    visible_.push_back(id);
  }

  Type use(ValueId id) const {
    const Type type = type_of(id);
    require(states_[id] == State::visible, "an operand is defined earlier, in this body or one around it");
    return type;
  }

  DType use(ValueId id, int lanes) const {
    const Type type = use(id);
    require(type.lanes == 1 || type.lanes == lanes, "an operand has one lane or those of its statement");
    return type.dtype;
  }

  void verify(const Expr& expr) const {
    for (const Term& term : expr.terms()) {
      for (const Atom& atom : term.factors) verify(atom);
    }
  }

  void verify(const Atom& atom) const {
    if (atom.kind == Atom::Kind::size) {
      require(atom.id >= 0 && atom.id < kernel_.size_count, "a size is one of the kernel's");
    } else if (atom.kind == Atom::Kind::variable) {
      require(bound_.contains(atom.id), "a variable is the lane or is bound by a loop around it");
    } else {
      const bool divides = atom.kind == Atom::Kind::floor_div || atom.kind == Atom::Kind::mod;
      require(!divides || atom.right().as_constant().value_or(1) > 0, "a divisor is positive");
      verify(atom.left());
      verify(atom.right());
    }
  }

  const Memory& verify(const Access& access, int lanes) const {
    require(static_cast<size_t>(access.memory) < kernel_.memories.size(), "a memory is one of the kernel's");
    verify(access.index);
    for (const Expr& condition : access.conditions) verify(condition);
    require(!access.aligned || access.index.coefficient(kLane) == Expr(1), "an aligned access is adjacent");
    const int computed_lanes = access.aligned ? 1 : lanes;
    require(!access.offset || is_index_dtype(use(*access.offset, computed_lanes)),
            "an offset is an i32 or an i64");
    require(!access.mask || use(*access.mask, computed_lanes) == DType::boolean, "a mask is a boolean");
    require(!access.is_volatile || lanes == 1, "a volatile access has one lane");
    return kernel_.memories[access.memory];
  }

  void verify(const Constant& constant) {
    require(begin_definition(constant.result).dtype == constant.value.dtype,
            "a constant has its literal's dtype");
    define(constant.result);
  }

  void verify(const ScalarArgument& argument) {
    const Type type = begin_definition(argument.result);
    require(static_cast<size_t>(argument.index) < kernel_.scalars.size(), "a scalar is one of the kernel's");
    require(type.dtype == kernel_.scalars[argument.index], "a scalar has its declared dtype");
    define(argument.result);
  }

  void verify(const IndexValue& value) {
    require(is_index_dtype(begin_definition(value.result).dtype), "an index is an i32 or an i64");
    verify(value.index);
    define(value.result);
  }

  void verify(const Predicate& predicate) {
    require(begin_definition(predicate.result).dtype == DType::boolean, "a predicate is a boolean");
    for (const Expr& condition : predicate.conditions) verify(condition);
    define(predicate.result);
  }

  void verify(const Compute& compute) {
    const Type result = begin_definition(compute.result);
    const OpInfo& op = info(compute.op);
    require(is_elementwise(op.op), "an op is elementwise");
    require(op.op != Op::philox, "lowering spells out philox");
    require(std::ssize(compute.operands) == op.arity, "an op has as many operands as its arity");

    const DType operand = use(compute.operands.back(), result.lanes);
    for (int k = 0; k < op.arity; ++k) {
      const DType expected = op.typing == Typing::select && k == 0 ? DType::boolean : operand;
      require(use(compute.operands[k], result.lanes) == expected, "the operands' dtypes suit each other");
    }
    require(accepts(op.op, operand), "the op accepts its operands' dtype");
    require(!is_narrow_float(operand) || op.typing == Typing::convert || op.typing == Typing::select,
            "only cast, bitcast and select see half types");
    require(op.typing == Typing::convert ||
                result.dtype == (op.typing == Typing::compare ? DType::boolean : operand),
            "the result has the dtype that the op gives");
    require(op.op != Op::bitcast ||
                (accepts(op.op, result.dtype) && byte_size(result.dtype) == byte_size(operand)),
            "a bitcast is between numbers of one size");
    define(compute.result);
  }

  void verify(const Load& load) {
    const Type type = begin_definition(load.result);
    require(verify(load.access, type.lanes).dtype == type.dtype, "a load has its memory's dtype");
    define(load.result);
  }

  void verify(const Store& store) {
    focus("the store of v", store.value);
    const Memory& memory = verify(store.access, store.lanes);
    require(is_power_of_two(store.lanes), "lanes are a power of two");
    require(use(store.value, store.lanes) == memory.dtype, "a stored value has its memory's dtype");
    require(memory.written, "only a memory marked as written is stored to");
    require(memory.space != Space::global || !runs_as_tasks_ || store.is_mark || inside(LoopKind::parallel) ||
                inside(LoopKind::grid),
            "nothing global is stored before the parallel or grid loop");
    const bool adjacent = store.lanes == 1 || store.access.index.coefficient(kLane) == Expr(1);
    const bool is_computed = store.access.offset || store.access.mask;
    require(!store.streaming || (adjacent && store.access.conditions.empty() && !is_computed),
            "a streaming store is adjacent and unconditional");
    require(!store.is_mark || store.access.mask, "a mark has a mask");
  }

  void verify(const Prefetch& prefetch) {
    focus("the prefetch of m", prefetch.memory);
    verify(Access{prefetch.memory, prefetch.index, {}}, 1);
  }

  void verify(const Shuffle& shuffle) {
    const Type result = begin_definition(shuffle.result);
    require(shuffle.sources.size() == 1 || shuffle.sources.size() == 2, "a shuffle has one or two sources");
    const Type source = use(shuffle.sources.front());
    require(use(shuffle.sources.back()) == source, "a shuffle's sources have one type");
    require(result.dtype == source.dtype, "a shuffle has its sources' dtype");
    require(std::ssize(shuffle.pattern) == result.lanes, "a pattern has an entry for each lane");
    for (const int lane : shuffle.pattern) {
      require(lane >= 0 && lane < source.lanes * std::ssize(shuffle.sources),
              "a pattern names lanes of the sources");
    }
    define(shuffle.result);
  }

  void verify(const Permute& permute) {
    const Type result = begin_definition(permute.result);
    const DType index = use(permute.index, result.lanes);
    require(is_integer(index) && byte_size(index) == 4, "a permutation's index is a 32-bit integer");
    require(use(permute.table).dtype == result.dtype && use(permute.table).lanes > 1,
            "a permutation takes the lanes of a table of its dtype");
    define(permute.result);
  }

  void verify(const Reinterpret& same) {
    const Type result = begin_definition(same.result);
    const Type value = use(same.value);
    require(result.dtype != DType::boolean && value.dtype != DType::boolean &&
                result.lanes * byte_size(result.dtype) == value.lanes * byte_size(value.dtype),
            "a value is reinterpreted as so many bits of numbers");
    define(same.result);
  }

  void verify(const Dot& dot) {
    const Type result = begin_definition(dot.result);
    require(use(dot.left, result.lanes) == DType::u32 && use(dot.right, result.lanes) == DType::u32,
            "a dot multiplies words");
    const bool is_bf16 = dot.left_elements == DType::bf16;
    require(byte_size(dot.left_elements) == 1
                ? is_integer(dot.left_elements) && is_integer(dot.right_elements) &&
                      byte_size(dot.right_elements) == 1
                : dot.right_elements == dot.left_elements && (is_bf16 || dot.left_elements == DType::i16),
            "a dot's elements are bytes, i16 or bf16");
    require(result.dtype == (is_bf16 ? DType::f32 : DType::i32) && use(dot.sum, result.lanes) == result.dtype,
            "a dot adds to f32 or to i32");
    define(dot.result);
  }

  void verify(const CountBits& count) {
    require(begin_definition(count.result) == Type{DType::i32} && use(count.value) == Type{DType::u32},
            "the bits of one u32 are counted in an i32");
    define(count.result);
  }

  void verify(const Atomic& atomic) {
    const Type result = begin_definition(atomic.result);
    const Memory& memory = verify(atomic.access, 1);
    require(inside(LoopKind::lane) && memory.written && memory.space != Space::local,
            "an atomic stands in a lane loop, and its memory is global or shared, and written");
    require(result == Type{memory.dtype} && use(atomic.value) == result && is_integer(result.dtype) &&
                byte_size(result.dtype) >= 4 && memory.alignment >= byte_size(result.dtype),
            "an atomic is on one aligned integer of 32 or 64 bits");
    constexpr std::array kOps = {Op::add, Op::maximum, Op::minimum, Op::bit_and, Op::bit_or};
    require(std::ranges::count(kOps, atomic.op) == 1, "the hardware has the atomic's op");
    define(atomic.result);
  }

  void verify(const AsyncCopy& copy) {
    focus("the copy to m", copy.to.memory);
    const Memory& to = verify(copy.to, 1);
    const Memory& from = verify(copy.from, 1);
    require(to.space == Space::shared && from.space == Space::global && to.dtype == from.dtype,
            "an asynchronous copy is from global to shared memory of one dtype");
    require(!copy.from.offset, "an asynchronous copy has no computed offset");
    const int bytes = copy.elements * byte_size(to.dtype);
    require((bytes == 4 || bytes == 8 || bytes == 16) && from.alignment >= bytes,
            "an asynchronous copy is of 4, 8 or 16 aligned bytes");
  }

  void verify(const OneOf<Fence, CommitCopies, WaitForCopies, Barrier> auto& /*statement*/) {
    subject_.reset();
    require(inside(LoopKind::lane), "a barrier, a fence or a wait stands in a lane loop");
  }

  void verify(const Exchange& exchange) {
    const Type result = begin_definition(exchange.result);
    require(inside(LoopKind::lane), "an exchange stands in a lane loop");
    require(result.lanes == 1 && use(exchange.value) == result, "an exchange keeps a type of one lane");
    require(exchange.distance > 0, "an exchange is with another thread");
    define(exchange.result);
  }

  void verify(const ReadThread& read) {
    const Type result = begin_definition(read.result);
    require(inside(LoopKind::lane), "another thread is read in a lane loop");
    require(result.lanes == 1 && use(read.value) == result && use(read.thread) == Type{DType::i32},
            "one lane is read from a thread that an i32 names");
    define(read.result);
  }

  void verify(const Vote& vote) {
    const Type result = begin_definition(vote.result);
    require(inside(LoopKind::lane), "a vote stands in a lane loop");
    require(result == Type{DType::u32} && use(vote.value) == Type{DType::boolean},
            "a vote makes a u32 of one boolean of each thread");
    define(vote.result);
  }

  void verify(const LoadMatrices& load) {
    const Type result = begin_definition(load.result);
    require(inside(LoopKind::lane) && verify(load.row, 1).space == Space::shared &&
                load.row.conditions.empty() && !load.row.mask,
            "matrices are loaded from shared memory, by every thread of a lane loop");
    require(result.dtype == DType::u32 && result.lanes <= 4, "up to four matrices are loaded, as words");
    define(load.result);
  }

  void verify(const WarpMma& mma) {
    const Type result = begin_definition(mma.result);
    require(inside(LoopKind::lane), "a tensor core is used in a lane loop");
    require(use(mma.left) == Type{DType::u32, 4} && use(mma.right) == Type{DType::u32, 2},
            "a tensor core multiplies four words by two");
    const auto is_byte = [](DType dtype) { return dtype == DType::i8 || dtype == DType::u8; };
    const DType left = mma.left_elements;
    require(is_byte(left) ? is_byte(mma.right_elements)
                          : mma.right_elements == left &&
                                (left == DType::f16 || left == DType::bf16 || left == DType::f32),
            "a tensor core's elements are bytes, halves or f32");
    require(result == Type{is_byte(left) ? DType::i32 : DType::f32, 4} && use(mma.sum) == result,
            "a tensor core adds to four f32 or four i32");
    define(mma.result);
  }

  void verify(const Loop& loop) {
    focus("the loop over i", loop.variable);
    verify_range(loop);
    verify_placement(loop);
    for (const Carried& value : loop.carried) verify_carried(value, value.initial);

    const size_t visible_before = visible_.size();
    for (const Carried& value : loop.carried) define(value.current);
    bound_.insert(loop.variable);
    enclosing_.push_back(loop.kind);
    verify_body(loop.body);
    for (const Carried& value : loop.carried) verify_carried(value, value.next);
    enclosing_.pop_back();
    bound_.erase(loop.variable);
    for (; visible_.size() > visible_before; visible_.pop_back()) states_[visible_.back()] = State::expired;

    for (const Carried& value : loop.carried) define(value.result);
  }

  void verify_range(const Loop& loop) const {
    require(loop.variable >= 0 && loop.variable < kMaxVariables && !bound_.contains(loop.variable),
            "a loop binds a variable that is free");
    verify(loop.begin);
    verify(loop.end);
    require(!(loop.begin.variables() | loop.end.variables()).contains(kLane),
            "a loop's ends are the same for every lane");
    const bool fixed =
        loop.kind == LoopKind::unrolled || loop.kind == LoopKind::block || loop.kind == LoopKind::lane;
    require(!fixed || (loop.begin.is_constant() && loop.end.is_constant()),
            "an unrolled, block or lane loop has constant ends");
  }

  void verify_placement(const Loop& loop) const {
    if (loop.kind == LoopKind::serial || loop.kind == LoopKind::unrolled) return;
    if (loop.kind == LoopKind::conditional) {
      return require(!loop.carried.empty() && type_of(loop.carried.front().current).dtype == DType::boolean,
                     "a conditional loop first carries a boolean");
    }
    if (loop.kind == LoopKind::chosen) {
      return require(inside(LoopKind::lane) && !loop.carried.empty() &&
                         is_index_dtype(type_of(loop.carried.front().current).dtype) &&
                         type_of(loop.carried.front().current).lanes == 1,
                     "a chosen loop stands in a lane loop, and first carries one i32 or i64");
    }
    require(loop.begin == 0 && loop.carried.empty(), "a loop over threads starts at 0 and carries nothing");
    require(is_last_, "a loop over threads is last in its body");
    const std::optional<LoopKind> parent = required_parent(loop.kind);
    require(parent ? !enclosing_.empty() && enclosing_.back() == *parent : enclosing_.empty(),
            "a parallel or grid loop is outermost, with a block loop directly in a grid loop and a lane loop "
            "directly in a block loop");
  }

  void verify_carried(const Carried& value, ValueId incoming) {
    const Type type = begin_definition(value.current);
    require(use(incoming, type.lanes) == type.dtype && type_of(value.result) == type,
            "a carried value keeps its type");
  }

  bool inside(LoopKind kind) const { return std::ranges::find(enclosing_, kind) != enclosing_.end(); }

  const Kernel& kernel_;
  std::vector<State> states_;
  bool runs_as_tasks_;
  std::vector<ValueId> visible_;  // in order of definition
  VariableSet bound_ = VariableSet::of(kLane);
  std::vector<LoopKind> enclosing_;
  bool is_last_ = false;  // whether the statement at hand ends its body
  std::optional<std::pair<const char*, int>> subject_;
};

}  // namespace

void verify(const Kernel& kernel) { KernelVerifier(kernel).run(); }

}  // namespace plait::ir
