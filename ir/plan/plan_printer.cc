// The text of a plan:
//
//   plan(n0) if n0 - 2 >= 0 {
//     b0 = input 0
//     b1 = output 0, 4*n0 bytes
//     launch k0(b0, b1; n0; s0) tasks (n0 + 4095)/4096, work n0, cost 15  // an output
//   }
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/check.h"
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

void append_buffer(std::string* text, const BufferArgument& argument) {
  absl::StrAppend(text, "b", argument.buffer);
  if (argument.byte_offset != 0) absl::StrAppend(text, " at byte ", to_string(argument.byte_offset));
}
void append_size(std::string* text, const Expr& size) { *text += to_string(size); }
void append_scalar(std::string* text, int scalar) { absl::StrAppend(text, "s", scalar); }

std::string launch_text(const Plan& plan, const Launch& launch) {
  const bool calls_library =
      static_cast<size_t>(launch.kernel) < plan.kernels.size() && plan.kernels[launch.kernel].library_call;
  std::vector<std::string> groups = {absl::StrJoin(launch.buffers, ", ", append_buffer),
                                     absl::StrJoin(launch.sizes, ", ", append_size),
                                     absl::StrJoin(launch.scalars, ", ", append_scalar)};
  std::erase(groups, "");
  return absl::StrCat(calls_library ? "call library, or " : "", "launch k", launch.kernel, "(",
                      absl::StrJoin(groups, "; "), ") tasks ", to_string(launch.tasks), ", work ",
                      to_string(launch.work), ", cost ", launch.cost_per_element,
                      launch.reason.empty() ? "" : "  // ", launch.reason);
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
  for (const Launch& launch : plan.launches) absl::StrAppend(&text, "  ", launch_text(plan, launch), "\n");
  return text + "}\n";
}

}  // namespace plait::ir
