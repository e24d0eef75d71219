// A transform on a GPU. A block takes a few lines, and keeps them in shared memory as [part][position][line].
#include <algorithm>
#include <bit>

#include <absl/strings/str_cat.h>

#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"
#include "passes/strategies/fourier/limits.h"
#include "passes/strategies/fourier/line_transform.h"
#include "passes/strategies/fourier/transform_nest.h"

namespace plait::passes {
namespace {

constexpr int64_t kMaxThreads = 256;
// A block takes lines enough for so many complex elements, and gives each thread about a butterfly's worth.
constexpr int64_t kElementsInABlock = 2048;
constexpr int64_t kElementsOfAThread = 8;
// Adjacent threads that go to adjacent lines should fill a sector of memory at least.
constexpr int64_t kLinesInASector = 8;
// One spare element follows every so many, or the strides of the last stages would all meet in a few banks.
constexpr int64_t kBanks = 32;

// Whether adjacent iterations of the variable touch adjacent elements of a tensor that has every line.
bool runs_through_memory(const std::vector<Expr>& indices, int variable, int along) {
  return std::ranges::any_of(indices, [&](const Expr& index) {
    const int64_t stride = index.coefficient(variable).value_or(0).as_constant().value_or(0);
    return index.variables().contains(along) && stride != 0 && std::abs(stride) <= 2;
  });
}

class GpuTransform {
 public:
  GpuTransform(const TransformNest& transform, const ir::Target& target, ir::SizeOracle& sizes)
      : transform_(transform),
        nest_(transform.nest),
        target_(target),
        line_count_(transform.count(transform.over_lines())),
        schedule_(nest_),
        values_(schedule_, result_, sizes) {
    result_.kernel.index_dtype = narrowest_index_dtype(nest_, target, sizes);
    if (!transform.over_lines().empty()) {
      const int last = transform.over_lines().last();
      reads_across_ = runs_through_memory(transform.operand_indices(), last, transform.along_operand());
      writes_across_ = runs_through_memory(transform.epilogue_indices(), last, transform.along_result());
    }
    const int64_t length = staged_length(transform.fourier);
    padded_length_ = length + 1 + length / kBanks;
    const int64_t wanted =
        std::max(kElementsInABlock / length, reads_across_ || writes_across_ ? kLinesInASector : 1);
    const int64_t room = ir::kMaxSharedBytes / (2 * padded_length_ * byte_size(transform.dtype));
    const auto all =
        static_cast<int64_t>(std::bit_ceil<uint64_t>(line_count_.as_constant().value_or(wanted)));
    lines_ = static_cast<int>(std::bit_floor<uint64_t>(std::min({wanted, room, all, kMaxThreads})));
    const auto busy = static_cast<int64_t>(std::bit_ceil<uint64_t>(lines_ * length / kElementsOfAThread));
    threads_ = static_cast<int>(std::clamp<int64_t>(busy, std::max(lines_, target.warp_size), kMaxThreads));
  }

  TransformKernel run() && {
    Scope root(result_.kernel, target_);
    root.enter_nest(nest_.extents);
    int64_t offset = 0;
    const int memory = root.add_shared_memory(transform_.dtype, 2 * padded_length_ * lines_, offset);
    const auto place = [&](const Expr& position) {
      return (position + floor_div(position, kBanks)) * lines_;
    };
    const LineTransform lines(root, transform_.fourier, transform_.dtype,
                              {memory, 1, place, padded_length_ * lines_});

    result_.tasks = ceil_div(line_count_, lines_);
    for_each_task(root, result_.tasks, threads_, 1, [&](Scope& thread, const Expr& block) {
      for_each_element(thread, block, transform_.along_operand(), reads_across_,
                       [&](Scope& inner, const Expr& line) { read(inner, lines, line); });
      const auto [line, threads] = share_of(thread, /*across=*/true);
      lines.run(thread, line, threads);
      for_each_element(thread, block, transform_.along_result(), writes_across_,
                       [&](Scope& inner, const Expr& own) { write(inner, lines, own); });
    });
    return {std::move(result_), absl::StrCat(lines_, lines_ == 1 ? " line" : " lines", " for each block of ",
                                             threads_, " threads")};
  }

 private:
  // The thread's line. Adjacent threads have adjacent lines if they go `across`, and else adjacent positions.
  std::pair<Expr, LineThreads> share_of(const Scope& thread, bool across) const {
    const int for_a_line = threads_ / lines_;
    return {thread.thread({lines_, across ? 1 : for_a_line}),
            {for_a_line, thread.thread({for_a_line, across ? lines_ : 1})}};
  }

  // The threads of a line past the last do nothing, and the transform takes whatever their memory holds.
  void for_each_element(Scope& thread, const Expr& block, int variable, bool across,
                        absl::FunctionRef<void(Scope&, const Expr& line)> body) const {
    const std::pair<Expr, LineThreads> share = share_of(thread, across);
    const Expr number = block * lines_ + share.first;
    const Expr exists = is_multiple_of(line_count_, lines_) ? 1 : min(line_count_ - number, 1);
    thread.repeat(ir::LoopKind::serial, 0, exists, [&](Scope& line, const Expr& /*once*/) {
      transform_.bind_line(line, transform_.over_lines(), number);
      for_each_share(line, share.second, nest_.extents[variable], [&](Scope& inner, const Expr& position) {
        inner.bind(variable, position);
        body(inner, share.first);
      });
    });
    thread.add(ir::Barrier{});
  }

  void read(Scope& scope, const LineTransform& lines, const Expr& line) {
    const State operand = values_.evaluate(scope, transform_.operand);
    const Expr& position = scope.positions[transform_.along_operand()];
    for (int part = 0; part < std::ssize(operand); ++part)
      scope.add(ir::Store{lines.operand_at(scope, position, part, line), operand[part]});
  }

  void write(Scope& scope, const LineTransform& lines, const Expr& line) {
    for (const TransformNest::Result& result : transform_.results) {
      const Expr position = scope.bounds().substitute(result.position, scope.positions);
      scope.values[result.value] = scope.load(lines.result_at(scope, position, result.part, line), 1);
    }
    transform_.emit_epilogue(scope, values_);
  }

  const TransformNest& transform_;
  const Nest& nest_;
  const ir::Target& target_;
  Expr line_count_;
  LoweredNest result_;
  ir::Schedule schedule_;  // it has no tree: this class opens the loops
  Values values_;
  bool reads_across_ = false;
  bool writes_across_ = false;
  int64_t padded_length_ = 0;
  int lines_ = 1;  // of a block
  int threads_ = 1;
};

}  // namespace

TransformKernel lower_gpu_transform(const TransformNest& transform, const ir::Target& target,
                                    ir::SizeOracle& sizes) {
  return GpuTransform(transform, target, sizes).run();
}

}  // namespace plait::passes
