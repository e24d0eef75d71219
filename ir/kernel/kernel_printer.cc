// The text of a kernel:
//
//   kernel(m0: f32 align 64, m1: f32 align 64 written, n0) index i32 {
//     parallel i1 in [0, (n0 + 15)/16) {
//       v0: f32x16 = load m0[i0 + 16*i1] if n0 - i0 - 16*i1 - 1 >= 0
//       v1: f32x16 = exp(v0)
//       store x16 m1[i0 + 16*i1] = v1 if n0 - i0 - 16*i1 - 1 >= 0
//     }
//   }
#include <array>
#include <string_view>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/kernel/kernel.h"

namespace plait::ir {
namespace {

constexpr std::array kSpaceNames = {"global", "shared", "local", "table"};
constexpr std::array kLoopNames = {"for", "unrolled", "while", "parallel", "grid", "block", "lane", "chosen"};

// Abseil's string_view is not always the standard one.
absl::string_view text(std::string_view view) { return {view.data(), view.size()}; }

class KernelPrinter {
 public:
  explicit KernelPrinter(const Kernel& kernel) : kernel_(kernel) {}

  std::string print() && {
    print_signature();
    for (size_t id = 0; id < kernel_.memories.size(); ++id) {
      const Memory& memory = kernel_.memories[id];
      if (memory.space == Space::global) continue;
      append("  ", kSpaceNames[static_cast<size_t>(memory.space)], " ", declaration(id),
             memory.space == Space::shared ? absl::StrCat(" at ", memory.byte_offset) : "");
      if (memory.space == Space::table) append(" =");
      for (const uint64_t bits : memory.contents) append(" ", absl::Hex(bits));
      append("\n");
    }
    print_body(kernel_.body);
    append("\n");
    return std::move(text_);
  }

 private:
  template <class... Pieces>
  void append(const Pieces&... pieces) {
    absl::StrAppend(&text_, pieces...);
  }
  void indent() { text_.append(2 * depth_, ' '); }

  std::string declaration(size_t id) const {
    const Memory& memory = kernel_.memories[id];
    return absl::StrCat("m", id, ": ", text(name(memory.dtype)),
                        memory.space == Space::global ? "" : absl::StrCat("[", memory.elements, "]"),
                        " align ", memory.alignment, memory.written ? " written" : "",
                        memory.is_unaliased ? " unaliased" : "");
  }

  void print_signature() {
    std::vector<std::string> parameters;
    for (size_t id = 0; id < kernel_.memories.size(); ++id) {
      if (kernel_.memories[id].space == Space::global) parameters.push_back(declaration(id));
    }
    for (int id = 0; id < kernel_.size_count; ++id) parameters.push_back(absl::StrCat("n", id));
    for (size_t id = 0; id < kernel_.scalars.size(); ++id)
      parameters.push_back(absl::StrCat("s", id, ": ", text(name(kernel_.scalars[id]))));
    append("kernel(", absl::StrJoin(parameters, ", "), ") index ", text(name(kernel_.index_dtype)));
    append(" {\n");
  }

  // Up to and including the closing brace.
  void print_body(const std::vector<Statement>& body, std::span<const Carried> carried = {}) {
    ++depth_;
    for (const Statement& statement : body) {
      indent();
      std::visit([this](const auto& alternative) { print(alternative); }, statement.variant());
      append("\n");
    }
    for (const Carried& value : carried) {
      indent();
      append("next v", value.current, " = v", value.next, "\n");
    }
    --depth_;
    indent();
    append("}");
  }

  // The verifier prints broken kernels too.
  void print_typed(ValueId id) {
    append("v", id, ": ");
    if (static_cast<size_t>(id) >= kernel_.types.size()) return append("?");
    const Type type = kernel_.types[id];
    append(text(name(type.dtype)));
    if (type.lanes != 1) append("x", type.lanes);
  }

  template <class... Pieces>
  void define(ValueId id, const Pieces&... pieces) {
    print_typed(id);
    append(" = ", pieces...);
  }

  void print_operands(std::span<const ValueId> operands) {
    append("(");
    for (const ValueId& id : operands) append(&id == operands.data() ? "v" : ", v", id);
    append(")");
  }

  void print_conditions(const Access& access) {
    if (access.aligned) append(" aligned");
    if (access.is_volatile) append(" volatile");
    if (!access.conditions.empty()) append(" if ", to_string(access.conditions));
    if (access.mask) append(access.conditions.empty() ? " if v" : " && v", *access.mask);
  }

  static std::string element(const Access& access) {
    const std::string offset = access.offset ? absl::StrCat("v", *access.offset, " + ") : "";
    return absl::StrCat("m", access.memory, "[", offset, to_string(access.index), "]");
  }

  void print(const Constant& constant) { define(constant.result, to_string(constant.value)); }
  void print(const ScalarArgument& argument) { define(argument.result, "s", argument.index); }
  void print(const IndexValue& value) { define(value.result, "index ", to_string(value.index)); }
  void print(const Predicate& predicate) {
    define(predicate.result, "holds(", to_string(predicate.conditions), ")");
  }

  void print(const Compute& compute) {
    define(compute.result, text(name(compute.op)));
    print_operands(compute.operands);
  }

  void print(const Load& load) {
    define(load.result, "load ", element(load.access));
    print_conditions(load.access);
  }

  void print(const Store& store) {
    append(store.streaming ? "stream " : store.is_mark ? "mark " : "store ");
    if (store.lanes != 1) append("x", store.lanes, " ");
    append(element(store.access), " = v", store.value);
    print_conditions(store.access);
  }

  void print(const Prefetch& prefetch) {
    append("prefetch m", prefetch.memory, "[", to_string(prefetch.index), "]");
  }

  void print(const Shuffle& shuffle) {
    define(shuffle.result, "shuffle");
    print_operands(shuffle.sources);
    append(" [", absl::StrJoin(shuffle.pattern, " "), "]");
  }

  void print(const Permute& permute) {
    define(permute.result, "permute(v", permute.table, ", v", permute.index, ")");
  }

  void print(const Reinterpret& same) { define(same.result, "reinterpret(v", same.value, ")"); }

  void print(const Dot& dot) {
    define(dot.result, "dot(v", dot.left, " as ", text(name(dot.left_elements)), ", v", dot.right, " as ",
           text(name(dot.right_elements)), ") + v", dot.sum);
  }

  void print(const CountBits& count) { define(count.result, "count_bits(v", count.value, ")"); }

  void print(const Atomic& atomic) {
    define(atomic.result, "atomic ", text(name(atomic.op)), "(", element(atomic.access), ", v", atomic.value,
           ")");
    print_conditions(atomic.access);
  }

  void print(const Fence& /*fence*/) { append("fence"); }

  void print(const AsyncCopy& copy) {
    append("copy_async x", copy.elements, " ", element(copy.to));
    print_conditions(copy.to);
    append(" = ", element(copy.from));
    print_conditions(copy.from);
  }

  void print(const CommitCopies& /*commit*/) { append("commit_copies"); }
  void print(const WaitForCopies& wait) { append("wait_for_copies but ", wait.pending); }

  void print(const Exchange& exchange) {
    define(exchange.result, "exchange(v", exchange.value, ") xor ", exchange.distance);
  }

  void print(const ReadThread& read) {
    define(read.result, "read_thread(v", read.value, ", v", read.thread, ")");
  }
  void print(const Vote& vote) { define(vote.result, "vote(v", vote.value, ")"); }

  void print(const LoadMatrices& load) {
    define(load.result, "load_matrices ", element(load.row), load.transposes ? " transposed" : "");
  }

  void print(const WarpMma& mma) {
    define(mma.result, "mma(v", mma.left, " as ", text(name(mma.left_elements)), ", v", mma.right, " as ",
           text(name(mma.right_elements)), ") + v", mma.sum);
  }

  void print(const Barrier& barrier) { append(barrier.is_for_warp ? "warp barrier" : "barrier"); }

  void print(const Loop& loop) {
    append(kLoopNames[static_cast<size_t>(loop.kind)], " i", loop.variable, " in [", to_string(loop.begin),
           ", ", to_string(loop.end), ")");
    for (const Carried& value : loop.carried) {
      append(&value == loop.carried.data() ? " carry " : ", ");
      define(value.current, "v", value.initial);
    }
    append(" {\n");
    print_body(loop.body, loop.carried);
    for (const Carried& value : loop.carried) {
      append(&value == loop.carried.data() ? " -> " : ", ");
      print_typed(value.result);
    }
  }

  const Kernel& kernel_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const Kernel& kernel) { return KernelPrinter(kernel).print(); }

}  // namespace plait::ir
