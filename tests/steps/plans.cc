#include "tests/steps/plans.h"

#include <functional>

#include "passes/memory/reuse_buffers.h"
#include "tests/codegen/kernel_builder.h"

namespace plait {
namespace {

using ir::DType, ir::Expr, ir::KernelBuilder, ir::LoopKind, ir::Op, ir::ValueId;
using Role = ir::PlanBuffer::Role;

constexpr int kElementBytes = sizeof(int64_t);
enum Kernels : uint8_t { kAffine, kIsBelow };

void for_each_task(KernelBuilder& b, const ir::Target& target, const Expr& tasks,
                   const std::function<void(const Expr&)>& body) {
  if (!target.is_gpu()) return b.loop(LoopKind::parallel, tasks, body);
  b.loop(LoopKind::grid, tasks, [&](const Expr& task) {
    b.loop(LoopKind::block, 1,
           [&](const Expr&) { b.loop(LoopKind::lane, 1, [&](const Expr&) { body(task); }); });
  });
}

ValueId number(KernelBuilder& b, const Expr& size) { return b.define<ir::IndexValue>({DType::i64, 1}, size); }

ir::Kernel affine_kernel(const ir::Target& target) {
  KernelBuilder b(DType::i64);
  const int from = b.input(DType::i64, kElementBytes), to = b.output(DType::i64, kElementBytes);
  const Expr count = b.size(), factor = b.size(), addend = b.size();
  for_each_task(b, target, count, [&](const Expr& k) {
    const ValueId product = b.compute(Op::mul, {b.load({from, k, {}}, 1), number(b, factor)});
    b.store({to, k, {}}, b.compute(Op::add, {product, number(b, addend)}));
  });
  return b.kernel();
}

ir::Kernel is_below_kernel(const ir::Target& target) {
  KernelBuilder b(DType::i64);
  const int from = b.input(DType::i64, kElementBytes), flag = b.output(DType::boolean);
  const Expr limit = b.size();
  for_each_task(b, target, 1, [&](const Expr& k) {
    b.store({flag, k, {}},
            b.compute(Op::less, {DType::boolean, 1}, {b.load({from, k, {}}, 1), number(b, limit)}));
  });
  return b.kernel();
}

}  // namespace

HandPlan::HandPlan(const ir::Target& target, int size_count)
    : plan_{.size_count = size_count, .kernels = {affine_kernel(target), is_below_kernel(target)}} {}

int HandPlan::add_buffer(ir::PlanBuffer buffer) {
  plan_.buffers.push_back(std::move(buffer));
  return static_cast<int>(plan_.buffers.size()) - 1;
}

int HandPlan::input(const Expr& elements, bool donated) {
  return add_buffer({Role::input, input_count_++, elements * kElementBytes, kElementBytes, donated});
}

int HandPlan::output(const Expr& elements) {
  return add_buffer({Role::output, output_count_++, elements * kElementBytes, kElementBytes});
}

int HandPlan::temporary(const Expr& elements) {
  return add_buffer({Role::temporary, 0, elements * kElementBytes, kElementBytes});
}

int HandPlan::local_size() { return plan_.size_count + plan_.local_size_count++; }

ir::Step HandPlan::add_launch(ir::Launch launch) {
  plan_.launches.push_back(std::move(launch));
  return ir::LaunchStep{static_cast<int>(plan_.launches.size()) - 1};
}

ir::Step HandPlan::affine(const ir::BufferArgument& to, const ir::BufferArgument& from, const Expr& count,
                          const Expr& factor, const Expr& addend) {
  return add_launch({.kernel = kAffine,
                     .buffers = {from, to},
                     .sizes = {count, factor, addend},
                     .tasks = count,
                     .work = count,
                     .bytes_read = count * kElementBytes,
                     .bytes_written = count * kElementBytes});
}

ir::Step HandPlan::is_below(int flag, const ir::BufferArgument& from, const Expr& limit) {
  return add_launch({.kernel = kIsBelow, .buffers = {from, {flag, 0}}, .sizes = {limit}});
}

ir::Plan HandPlan::finish(ir::Steps steps) const {
  ir::Plan plan = plan_;
  plan.steps = std::move(steps);
  plan = passes::reuse_buffers(std::move(plan));
  verify(plan);
  return plan;
}

}  // namespace plait
