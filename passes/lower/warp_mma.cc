// Everything here is in terms of 8 x 8 matrices. Each copy of the loop over rows gives a warp 8 adjacent
// rows, and each copy of the loop over columns 8 adjacent columns. One instruction takes two copies of the
// rows, one of the columns, and two halves of a step of the depth, each of 16 bytes.
#include "passes/lower/warp_mma.h"

#include <algorithm>
#include <utility>

#include "ir/check.h"

namespace plait::passes {
namespace {

using ir::Op;

constexpr int kMatrixSide = 8;
constexpr int kQuad = 4;  // threads that share a row of a matrix
constexpr int kStepBytes = 32;

// An operand's stage, and the loop whose copies divide its side.
struct Operand {
  const LiveStage* stage;
  const tree::Loop* loop;
  DType elements;  // as the instruction takes them
  const tree::Buffer::Dimension* side;
  const tree::Buffer::Dimension* depth;
};

// Which of two copies, and which half of the step.
struct Quarter {
  Expr copy;
  Expr half;
};

Quarter left_quarter(const Expr& matrix) { return {mod(matrix, 2), floor_div(matrix, 2)}; }
Quarter right_quarter(const Expr& matrix) { return {floor_div(matrix, 2), mod(matrix, 2)}; }

class WarpMmaLowering {
 public:
  WarpMmaLowering(Scope& scope, const tree::Mma& mma, Values& values)
      : scope_(scope),
        cores_(mma.tensor_cores.value()),
        sums_(*values.stages().open(mma.dot)),
        left_(operand(values, mma.dot, mma.left, 0, cores_.left)),
        right_(operand(values, mma.dot, mma.right, 1, cores_.right)),
        step_(kStepBytes / byte_size(cores_.left)) {}

  void run() {
    const int rows = left_.loop->copies;
    const int columns = right_.loop->copies;
    State sums;
    for (int row = 0; row < rows; row += 2) {
      for (int column = 0; column < columns; ++column) sums.push_back(scope_.load(sums_at(row, column), 4));
    }
    for (int first = 0; first < right_.depth->capacity; first += step_) {
      std::vector<State> lefts;
      for (int row = 0; row < rows; row += 2) lefts.push_back(left_parts(row, first));
      for (int column = 0; column < columns; column += 2) {
        for (const ValueId words : from_shared(right_, column, first, right_quarter)) {
          const State rights = {scope_.shuffle({words}, {0, 1}), scope_.shuffle({words}, {2, 3})};
          // The parts are outermost, so that no instruction waits for the one just before it.
          for (size_t part = 0; part < lefts[0].size(); ++part) {
            for (int tile = 0; tile < rows; ++tile) {
              ValueId& sum = sums[tile / 2 * columns + column + tile % 2];
              sum = multiply_add(lefts[tile / 2][part], rights[tile % 2], sum);
            }
          }
        }
      }
    }
    const ValueId* next = sums.data();
    for (int row = 0; row < rows; row += 2) {
      for (int column = 0; column < columns; ++column)
        scope_.add(ir::Store{.access = sums_at(row, column), .value = *next++, .lanes = 4});
    }
  }

 private:
  Operand operand(Values& values, Nest::ValueId dot, Nest::ValueId id, size_t jam, DType elements) const {
    ir::check(scope_.jams.size() == 2, "tensor cores stand under copies of the rows and of the columns");
    const tree::Loop* loop = scope_.jams[jam].loop;
    const VariableSet depth = values.nest().values[dot].reduction.loops;
    const LiveStage* stage = values.stages().complete(id, loop->variables | depth);
    ir::check(stage != nullptr && loop->copies % 2 == 0, "tensor cores take pairs of copies from stages");
    const auto& dimensions = stage->buffer->dimensions;
    const size_t deep = dimensions[0].variables.intersects(depth) ? 0 : 1;
    return {stage, loop, elements, &dimensions[1 - deep], &dimensions[deep]};
  }

  bool left_is_in_registers() const { return left_.stage->buffer->space == ir::Space::local; }

  // In a thread's own part of a tile, each copy of the columns has two elements.
  static ir::Access in_registers(const LiveStage& stage, const Expr& row, const Expr& column) {
    return {stage.memory, row * stage.buffer->dimensions[0].stride + column, {}};
  }

  ir::Access sums_at(int row, int column) const {
    const Expr lane = lane_among(4);
    return in_registers(sums_, row + floor_div(lane, 2), 2 * column + mod(lane, 2));
  }

  // Four words of two copies of the side, over one step. `quarter` says what each matrix of them is.
  State from_shared(const Operand& operand, int first_copy, int first,
                    absl::FunctionRef<Quarter(const Expr& matrix)> quarter) const {
    const auto at = [&](const Expr& copy, const Expr& in_copy, const Expr& in_step) {
      const Expr matrix =
          (first_copy + copy) * operand.loop->warps.count + scope_.thread(operand.loop->warps);
      return ir::Access{operand.stage->memory,
                        operand.stage->origin + (matrix * kMatrixSide + in_copy) * operand.side->stride +
                            (first + in_step) * operand.depth->stride,
                        {}};
    };
    const bool transposes = operand.depth->stride != 1;
    if (operand.elements == DType::f32 && (transposes || left_is_in_registers())) {
      // ldmatrix transposes only halves. A left operand in registers has a thread's two steps side by side.
      const auto [copy, half] = quarter(lane_among(4));
      const Expr own = scope_.thread({kQuad, 1});
      const ValueId elements = scope_.load(at(copy, scope_.thread({kMatrixSide, kQuad}),
                                              left_is_in_registers() ? 2 * own + half : own + kQuad * half),
                                           4);
      return parts_of(elements, DType::f32);
    }
    ir::check(
        operand.stage->buffer->dtype == operand.elements && (!transposes || byte_size(operand.elements) == 2),
        "ldmatrix neither converts, nor transposes bytes");
    const auto [copy, half] = quarter(scope_.thread({4, kMatrixSide}));
    const Expr row = scope_.thread({kMatrixSide, 1});
    ir::Access access = at(copy, transposes ? 0 : row, half * (step_ / 2) + (transposes ? row : 0));
    access.index = scope_.bounds().simplify(access.index);
    const ValueId words = scope_.add_value({DType::u32, 4});
    scope_.add(ir::LoadMatrices{words, std::move(access), transposes});
    if (operand.elements != DType::f32 || !cores_.splits) return {words};
    return parts_of(scope_.compute(Op::bitcast, DType::f32, {words}), DType::f32);
  }

  // The words of one fragment, or of two that add up to it.
  State parts_of(ValueId whole, DType elements) const {
    const auto as_words = [&](ValueId value) {
      if (scope_.type_of(value).dtype != elements) value = scope_.compute(Op::cast, elements, {value});
      return scope_.reinterpret(value, DType::u32);
    };
    if (!cores_.splits || scope_.type_of(whole).dtype != DType::f32) return {as_words(whole)};
    // Cutting the other bits off is cheaper than rounding, and cannot overflow.
    const uint32_t kept_bits = elements == DType::bf16 ? 0xffff0000 : 0xffffe000;
    const ValueId bits = scope_.compute(Op::bit_and, {scope_.compute(Op::bitcast, DType::u32, {whole}),
                                                      scope_.constant(ir::Literal{DType::u32, kept_bits})});
    const ValueId leading = scope_.compute(Op::bitcast, DType::f32, {bits});
    return {as_words(leading), as_words(scope_.compute(Op::sub, {whole, leading}))};
  }

  State left_parts(int row, int first) const {
    if (!left_is_in_registers()) return from_shared(left_, row, first, left_quarter);
    const int per_word = step_ / kMatrixSide;
    const Expr lane = lane_among(4 * per_word);
    const auto [copy, half] = left_quarter(floor_div(lane, per_word));
    const Expr column = first / kQuad + half * per_word + mod(lane, per_word);
    return parts_of(scope_.load(in_registers(*left_.stage, row + copy, column), 4 * per_word), cores_.left);
  }

  ValueId multiply_add(ValueId left, ValueId right, ValueId sum) const {
    const ValueId result = scope_.add_value(scope_.type_of(sum));
    scope_.add(ir::WarpMma{result, left, right, sum, cores_.left, cores_.right});
    return result;
  }

  Scope& scope_;
  tree::Mma::TensorCores cores_;
  const LiveStage& sums_;
  Operand left_;
  Operand right_;
  int step_;  // elements of the depth that one instruction takes
};

}  // namespace

void lower_warp_mma(Scope& scope, const tree::Mma& mma, Values& values) {
  WarpMmaLowering(scope, mma, values).run();
}

}  // namespace plait::passes
