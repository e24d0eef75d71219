// The text of a plan:
//
//   plan(n0) if n0 - 2 >= 0 {
//     b0 = input 0
//     b1 = output 0, 4*n0 bytes
//     launch k0(b0, b1; n0; s0) tasks (n0 + 4095)/4096, work n0, cost 15  // an output
//     loop n1 < n0, swap b1 b2 {
//       copy 4 bytes of b0 at byte 4*n1 to b2
//     }
//   }
#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/check.h"
#include "ir/overloaded.h"
#include "ir/plan/plan.h"

namespace plait::ir {
namespace {

std::string buffer_text(const PlanBuffer& buffer) {
  switch (buffer.role) {
    case PlanBuffer::Role::input:
      return absl::StrCat("input ", buffer.index, buffer.donated ? ", donated" : "");
    case PlanBuffer::Role::output:
      if (buffer.left_in) return absl::StrCat("output ", buffer.index, ", left in input ", *buffer.left_in);
      return absl::StrCat("output ", buffer.index, ", ", to_string(buffer.bytes), " bytes");
    case PlanBuffer::Role::temporary:
      return absl::StrCat("temporary, ", to_string(buffer.bytes), " bytes");
    case PlanBuffer::Role::status:
      return absl::StrCat("status, ", to_string(buffer.bytes), " bytes");
  }
  fail("unknown role of a buffer");
}

std::string place_text(const BufferArgument& argument) {
  return absl::StrCat("b", argument.buffer,
                      argument.byte_offset == 0 ? "" : " at byte " + to_string(argument.byte_offset));
}

void append_buffer(std::string* text, const BufferArgument& argument) { *text += place_text(argument); }
void append_size(std::string* text, const Expr& size) { *text += to_string(size); }
void append_scalar(std::string* text, int scalar) { absl::StrAppend(text, "s", scalar); }

// Such as " reads b0 b1 writes b2".
std::string uses_text(const Launch& launch) {
  const LibraryCall& call = *launch.call;
  std::string reads, writes;
  for (size_t k = 0; k < std::min(call.uses.size(), launch.buffers.size()); ++k) {
    if (call.uses[k] != LibraryCall::Use::write) absl::StrAppend(&reads, " b", launch.buffers[k].buffer);
    if (call.uses[k] != LibraryCall::Use::read) absl::StrAppend(&writes, " b", launch.buffers[k].buffer);
  }
  return absl::StrCat(reads.empty() ? "" : " reads", reads, writes.empty() ? "" : " writes", writes,
                      call.has_effects ? " in order" : "");
}

std::string launch_text(const Launch& launch) {
  std::vector<std::string> groups = {absl::StrJoin(launch.buffers, ", ", append_buffer),
                                     absl::StrJoin(launch.sizes, ", ", append_size),
                                     absl::StrJoin(launch.scalars, ", ", append_scalar)};
  std::erase(groups, "");
  const std::string arguments = absl::StrCat("(", absl::StrJoin(groups, "; "), ")");
  std::string text;
  if (launch.call) text = absl::StrCat("call ", name(launch.call->routine), arguments, uses_text(launch));
  if (launch.kernel != kNoKernel)
    absl::StrAppend(&text, launch.call ? ", or else " : "", "launch k", launch.kernel,
                    launch.call ? "" : arguments, " tasks ", to_string(launch.tasks), ", work ",
                    to_string(launch.work), ", cost ", launch.cost_per_element);
  return absl::StrCat(text, launch.reason.empty() ? "" : "  // ", launch.reason);
}

std::string loop_heading(const LoopStep& loop) {
  std::string text = absl::StrCat("loop n", loop.counter);
  if (loop.count) absl::StrAppend(&text, " < ", to_string(*loop.count));
  if (loop.condition) absl::StrAppend(&text, " while ", place_text(*loop.condition));
  for (const auto& [first, second] : loop.swaps) absl::StrAppend(&text, ", swap b", first, " b", second);
  return text;
}

// A plan that the verifier rejects is printed too, so no number is trusted.
void append_steps(std::string& text, const Plan& plan, const Steps& steps, const std::string& indent) {
  const auto line = [&](const auto&... pieces) { absl::StrAppend(&text, indent, pieces..., "\n"); };
  const auto block = [&](const std::string& heading, const Steps& body) {
    line(heading, " {");
    append_steps(text, plan, body, indent + "  ");
  };
  const Overloaded append{
      [&](const LaunchStep& step) {
        const bool exists = static_cast<size_t>(step.launch) < plan.launches.size();
        line(exists ? launch_text(plan.launches[step.launch]) : "a launch that does not exist");
      },
      [&](const CopyStep& copy) {
        line("copy ", to_string(copy.bytes), " bytes of ", place_text(copy.from), " to ",
             place_text(copy.to));
      },
      [&](const LoopStep& loop) {
        block(loop_heading(loop), loop.body);
        line("}");
      },
      [&](const BranchStep& branch) {
        block("if " + place_text(branch.predicate), branch.if_true);
        if (!branch.if_false.empty()) block("} else", branch.if_false);
        line("}");
      },
      [&](const MeasureStep& measure) {
        line("n", measure.size, " = measure ", place_text(measure.source));
      }};
  for (const Step& step : steps) std::visit(append, step.variant());
}

}  // namespace

std::string to_string(const Plan& plan) {
  std::vector<std::string> parameters;
  parameters.reserve(plan.size_count + plan.scalar_count);
  for (int id = 0; id < plan.size_count; ++id) parameters.push_back(absl::StrCat("n", id));
  for (int id = 0; id < plan.scalar_count; ++id) parameters.push_back(absl::StrCat("s", id));

  std::string text = absl::StrCat("plan(", absl::StrJoin(parameters, ", "), ")",
                                  plan.guards.empty() ? "" : " if ", to_string(plan.guards), " {\n");
  for (size_t id = 0; id < plan.buffers.size(); ++id)
    absl::StrAppend(&text, "  b", id, " = ", buffer_text(plan.buffers[id]), "\n");
  append_steps(text, plan, plan.steps, "  ");
  return text + "}\n";
}

}  // namespace plait::ir
