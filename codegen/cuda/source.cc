#include "codegen/cuda/source.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "codegen/cuda/elementwise.h"
#include "codegen/cuda/helpers.h"
#include "codegen/cuda/index_text.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

using absl::StrCat;
using cuda::type_name;
using ir::DType, ir::Expr, ir::kLane, ir::LoopKind, ir::ValueId;

constexpr int kWarpSize = 32;

// Memory holds a boolean as any byte.
std::string element_type(DType dtype) { return type_name(dtype == DType::boolean ? DType::u8 : dtype); }

// Seventeen digits give back any double.
std::string elements_text(const ir::Memory& table) {
  return absl::StrJoin(table.contents, ", ", [&](std::string* text, uint64_t bits) {
    const ir::Literal value{table.dtype, bits};
    *text += is_float(table.dtype) ? absl::StrFormat("%.16e", value.to_double()) : StrCat(value.to_int());
  });
}

// Conditions that hold exactly if the given ones hold in every lane.
ir::Conditions in_every_lane(const ir::Conditions& conditions, int lanes) {
  ir::Conditions result;
  for (const Expr& condition : conditions) {
    const std::optional<Expr> slope = condition.coefficient(kLane);
    if (slope && slope->is_constant()) {
      result.push_back(condition.substitute(kLane, slope->constant_term() < 0 ? lanes - 1 : 0));
    } else {
      for (int lane = 0; lane < lanes; ++lane) result.push_back(condition.substitute(kLane, lane));
    }
  }
  return result;
}

// A value of several lanes is an array, and a statement on it is an unrolled loop, so it lives in registers.
class SourceWriter {
 public:
  explicit SourceWriter(const ir::Kernel& kernel) : kernel_(kernel), block_(block_shape(kernel)) {}

  std::string write(const std::string& name) && {
    line("extern \"C\" __global__ void __launch_bounds__(", block_.lanes * block_.rows, ")");
    line(name, "(", absl::StrJoin(parameters(), ", "), ") {");
    ++depth_;
    declare_memories();
    write_loop_body(kernel_.body);
    close();
    return std::move(text_);
  }

 private:
  template <class... Pieces>
  void line(const Pieces&... pieces) {
    absl::StrAppend(&text_, std::string(2 * depth_, ' '), pieces..., "\n");
  }
  template <class... Pieces>
  void open(const Pieces&... pieces) {
    line(pieces..., " {");
    ++depth_;
  }
  void close() {
    --depth_;
    line("}");
  }

  std::vector<std::string> parameters() const {
    std::vector<std::string> all;
    for (int id = 0; id < kernel_.global_count(); ++id) {
      const ir::Memory& memory = kernel_.memories[id];
      all.push_back(StrCat(memory.written ? "" : "const ", element_type(memory.dtype),
                           memory.is_unaliased ? "* __restrict__ m" : "* m", id));
    }
    for (int id = 0; id < kernel_.size_count; ++id) all.push_back(StrCat("Index n", id));
    for (size_t id = 0; id < kernel_.scalars.size(); ++id)
      all.push_back(StrCat(element_type(kernel_.scalars[id]), " s", id));
    return all;
  }

  void declare_memories() {
    if (kernel_.shared_bytes() > 0) line("extern __shared__ __align__(16) u8 shared[];");
    for (size_t id = kernel_.global_count(); id < kernel_.memories.size(); ++id) {
      const ir::Memory& memory = kernel_.memories[id];
      const std::string type = element_type(memory.dtype);
      if (memory.space == ir::Space::local) {
        line(type, " m", id, "[", memory.elements, "];");
      } else if (memory.space == ir::Space::table) {
        line("static const ", type, " m", id, "[] = {", elements_text(memory), "};");
      } else {
        line(type, "* const m", id, " = reinterpret_cast<", type, "*>(shared + ", memory.byte_offset, ");");
      }
    }
  }

  int lanes_of(ValueId value) const { return kernel_.types[value].lanes; }
  std::string type_of(ValueId value) const { return type_name(kernel_.types[value].dtype); }
  std::string in_lane(ValueId value, const std::string& lane = "i0") const {
    return lanes_of(value) == 1 ? StrCat("v", value) : StrCat("v", value, "[", lane, "]");
  }
  static std::string for_each_lane(int lanes) { return lanes == 1 ? "" : StrCat("LANES(", lanes, ") "); }

  // For a statement of that many lanes.
  std::string text(const Expr& expr, int lanes = 1) {
    return indices_.text(lanes == 1 ? expr.substitute(kLane, 0) : expr, lanes);
  }
  std::string text(const ir::Conditions& conditions, int lanes = 1) {
    return indices_.text(lanes == 1 ? in_every_lane(conditions, 1) : conditions, lanes);
  }

  void declare(ValueId value) { line(type_of(value), " ", in_lane(value, StrCat(lanes_of(value))), ";"); }
  void assign(ValueId value, const std::string& expression) {
    line(for_each_lane(lanes_of(value)), in_lane(value), " = ", expression, ";");
  }
  void define(ValueId value, const std::string& expression) {
    if (lanes_of(value) == 1) return line(type_of(value), " v", value, " = ", expression, ";");
    declare(value);
    assign(value, expression);
  }

  // Of the loop that `indices_` has opened last.
  void write_loop_body(const std::vector<ir::Statement>& body) {
    std::string before = std::exchange(text_, {});
    for (const ir::Statement& statement : body)
      std::visit([this](const auto& alternative) { this->write(alternative); }, statement.variant());
    const std::string statements = std::exchange(text_, std::move(before));
    for (const std::string& declaration : indices_.close_loop()) line(declaration);
    text_ += statements;
  }

  void write(const ir::Constant& constant) { define(constant.result, cuda::literal_text(constant.value)); }
  void write(const ir::ScalarArgument& argument) { define(argument.result, StrCat("s", argument.index)); }
  void write(const ir::IndexValue& value) { define(value.result, text(value.index, lanes_of(value.result))); }
  void write(const ir::Predicate& predicate) {
    define(predicate.result, text(predicate.conditions, lanes_of(predicate.result)));
  }

  void write(const ir::Compute& compute) {
    std::vector<std::string> operands;
    for (const ValueId operand : compute.operands) operands.push_back(in_lane(operand));
    define(compute.result, cuda::elementwise_text(compute.op, kernel_.types[compute.result].dtype,
                                                  kernel_.types[compute.operands.back()].dtype, operands));
  }

  bool has_aligned_elements(const ir::Access& access) const {
    const ir::Memory& memory = kernel_.memories[access.memory];
    return memory.alignment >= byte_size(memory.dtype);
  }
  std::string element(const ir::Access& access, int lanes = 1) {
    const std::string index = text(access.index, lanes);
    const std::string memory =
        access.is_volatile ? StrCat("as_volatile(m", access.memory, ")") : StrCat("m", access.memory);
    if (!access.offset) return StrCat(memory, "[", index, "]");
    return StrCat(memory, "[", in_lane(*access.offset), " + (", index, ")]");
  }
  // Empty if the access always happens.
  std::string test(const ir::Access& access, const ir::Conditions& conditions, int lanes = 1) {
    const std::string fixed = conditions.empty() ? "" : text(conditions, lanes);
    return access.mask ? StrCat(fixed, fixed.empty() ? "" : " && ", in_lane(*access.mask)) : fixed;
  }

  // One wide access, unless some lane must be left out.
  void write_vector_access(const ir::Access& access, int lanes, const std::string& wide,
                           const std::string& lane_by_lane) {
    const std::string is_whole = test(access, in_every_lane(access.conditions, lanes));
    if (is_whole.empty()) return line(wide, ";");
    line("if (", is_whole, ") ", wide, ";");
    line("else { ", for_each_lane(lanes), lane_by_lane, "; }");
  }

  void write(const ir::Load& load) {
    const ir::Access& access = load.access;
    const int lanes = lanes_of(load.result);
    std::string read = element(access, lanes);
    if (!has_aligned_elements(access)) read = StrCat("load_unaligned(&", read, ")");
    if (const std::string holds = test(access, access.conditions, lanes); !holds.empty())
      read = StrCat(holds, " ? ", read, " : 0");
    if (!access.aligned) return define(load.result, read);
    declare(load.result);
    write_vector_access(access, lanes, StrCat("load_vector(v", load.result, ", &", element(access), ")"),
                        StrCat(in_lane(load.result), " = ", read));
  }

  void write(const ir::Store& store) {
    const ir::Access& access = store.access;
    const std::string target = element(access, store.lanes);
    std::string statement = has_aligned_elements(access)
                                ? StrCat(target, " = ", in_lane(store.value))
                                : StrCat("store_unaligned(&", target, ", ", in_lane(store.value), ")");
    if (const std::string holds = test(access, access.conditions, store.lanes); !holds.empty())
      statement = StrCat("if (", holds, ") ", statement);
    if (!access.aligned) return line(for_each_lane(store.lanes), statement, ";");
    const std::string function =
        lanes_of(store.value) == 1 ? StrCat("fill_vector<", store.lanes, ">") : "store_vector";
    write_vector_access(access, store.lanes, StrCat(function, "(&", element(access), ", v", store.value, ")"),
                        statement);
  }

  void write(const ir::Prefetch& /*hint*/) {}

  void write(const ir::Shuffle& shuffle) {
    const int width = lanes_of(shuffle.sources.front());
    std::vector<std::string> lanes;
    for (const int lane : shuffle.pattern)
      lanes.push_back(in_lane(shuffle.sources[lane / width], StrCat(lane % width)));
    line(type_of(shuffle.result), " ", in_lane(shuffle.result, StrCat(lanes.size())), " = {",
         absl::StrJoin(lanes, ", "), "};");
  }

  static void write(const ir::Permute& /*permute*/) { ir::fail("a GPU kernel permutes no lanes"); }
  static void write(const ir::Dot& /*dot*/) { ir::fail("a GPU kernel has no dot instructions"); }

  void write(const ir::Reinterpret& same) {
    declare(same.result);
    line("memcpy(&v", same.result, ", &v", same.value, ", sizeof v", same.result, ");");
  }

  void write(const ir::CountBits& count) { define(count.result, StrCat("__popc(v", count.value, ")")); }

  void write(const ir::Atomic& atomic) {
    const std::string call = StrCat("atomic_", std::string(name(atomic.op)), "(&", element(atomic.access),
                                    ", v", atomic.value, ")");
    const std::string holds = test(atomic.access, atomic.access.conditions);
    define(atomic.result, holds.empty() ? call : StrCat(holds, " ? ", call, " : 0"));
  }

  void write(const ir::Fence& /*fence*/) { line("__threadfence();"); }

  // The index is computed whether or not it is used, so that no branch is needed.
  void write(const ir::AsyncCopy& copy) {
    const std::string is_made = test(copy.to, copy.to.conditions);
    const std::string reads = test(copy.from, copy.from.conditions);

    line(is_made.empty() ? "" : StrCat("if (", is_made, ") "), "copy_async<",
         copy.elements * byte_size(kernel_.memories[copy.to.memory].dtype), ">(&", element(copy.to), ", m",
         copy.from.memory, ", ", text(copy.from.index), ", ", reads.empty() ? "true" : reads, ");");
  }

  void write(const ir::CommitCopies& /*commit*/) { line("commit_copies();"); }
  void write(const ir::WaitForCopies& wait) { line("wait_for_copies<", wait.pending, ">();"); }

  // The mask of all the threads that a warp has.
  std::string warp() const {
    const uint64_t members = (uint64_t{1} << std::min(block_.lanes * block_.rows, kWarpSize)) - 1;
    return StrCat("0x", absl::Hex(members), "u");
  }

  void write(const ir::Exchange& exchange) {
    define(exchange.result,
           StrCat("__shfl_xor_sync(", warp(), ", v", exchange.value, ", ", exchange.distance, ")"));
  }
  void write(const ir::ReadThread& read) {
    define(read.result, StrCat("__shfl_sync(", warp(), ", v", read.value, ", v", read.thread, ")"));
  }
  void write(const ir::Vote& vote) {
    define(vote.result, StrCat("__ballot_sync(", warp(), ", v", vote.value, ")"));
  }

  void write(const ir::LoadMatrices& load) {
    declare(load.result);
    line(load.transposes ? "load_transposed_matrices(v" : "load_matrices(v", load.result, ", &",
         element(load.row), ");");
  }

  void write(const ir::WarpMma& mma) {
    declare(mma.result);
    const std::string right = is_integer(mma.right_elements) ? "_" + type_name(mma.right_elements) : "";
    line("mma_", type_name(mma.left_elements), right, "(v", mma.result, ", v", mma.left, ", v", mma.right,
         ", v", mma.sum, ");");
  }

  void write(const ir::Barrier& barrier) {
    line(barrier.is_for_warp ? StrCat("__syncwarp(", warp(), ");") : "__syncthreads();");
  }

  void write(const ir::Loop& loop) {
    const std::string counter = StrCat("i", loop.variable);
    if (loop.kind == LoopKind::block || loop.kind == LoopKind::lane) {
      line("const Index ", counter, " = threadIdx.", loop.kind == LoopKind::lane ? "x;" : "y;");
      indices_.open_loop(loop.variable, loop.begin, loop.end);
      return write_loop_body(loop.body);
    }
    ir::check(loop.kind != LoopKind::parallel, "a kernel for a GPU has no loop over CPU threads");

    // The results hold the state between iterations, so no assignment of one overtakes a read of another.
    for (const ir::Carried& value : loop.carried) define(value.result, in_lane(value.initial));
    if (loop.kind == LoopKind::conditional) {
      const ValueId flag = loop.carried.front().result;
      ir::check(kernel_.types[flag].lanes == 1, "each thread of a GPU has one condition");
      open("while (", in_lane(flag), ")");
    } else if (loop.kind == LoopKind::chosen) {
      line("{");
      ++depth_;
      line("const Index ", counter, " = Index(v", loop.carried.front().result, ");");
    } else {
      open_counted(loop, counter);
    }
    for (const ir::Carried& value : loop.carried) define(value.current, in_lane(value.result));
    indices_.open_loop(loop.variable, loop.begin, loop.end);
    write_loop_body(loop.body);
    for (const ir::Carried& value : loop.carried) assign(value.result, in_lane(value.next));
    close();
  }

  void open_counted(const ir::Loop& loop, const std::string& counter) {
    // A grid has only so many blocks, and each takes several tasks if there are more.
    const bool is_grid = loop.kind == LoopKind::grid;
    if (is_grid || loop.kind == LoopKind::unrolled) line(is_grid ? "#pragma unroll 1" : "#pragma unroll");
    open("for (Index ", counter, " = ", is_grid ? "blockIdx.x" : text(loop.begin), "; ", counter, " < ",
         text(loop.end), "; ", is_grid ? counter + " += gridDim.x" : "++" + counter, ")");
  }

  const ir::Kernel& kernel_;
  BlockShape block_;
  cuda::IndexWriter indices_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

BlockShape block_shape(const ir::Kernel& kernel) {
  const auto threads = [&](LoopKind kind) {
    const ir::Loop* loop = kernel.find_loop(kind);
    ir::check(loop != nullptr, "a kernel for a GPU has a block loop and a lane loop");
    return static_cast<int>(loop->end.constant_term());
  };
  return {threads(LoopKind::lane), threads(LoopKind::block), static_cast<int>(kernel.shared_bytes())};
}

std::string to_cuda_source(const ir::Kernel& kernel, const std::string& name) {
  const std::string function = SourceWriter(kernel).write(name);
  const BlockShape block = block_shape(kernel);
  return StrCat(
      "// Compile with --fmad=false, and launch with blocks of ", block.lanes, " by ", block.rows, " threads",
      block.shared_bytes > 0 ? StrCat(" and ", block.shared_bytes, " bytes of shared memory") : "",
      ".\nnamespace for_", name, " {\n\n", cuda::type_definitions(), "typedef ",
      type_name(kernel.index_dtype), " Index;\n", cuda::helpers_for(function), "\n", function, "\n}\n");
}

}  // namespace plait::codegen
