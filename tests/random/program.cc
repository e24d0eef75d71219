#include "tests/random/program.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "tests/random/operation.h"

namespace plait::fuzz {

void record_next(const Program& program, std::vector<Value>& values) {
  constexpr int kMaxRank = 7;
  const Step& step = program.steps[values.size()];
  Call call{step, {}, Random(step.seed)};
  for (const int operand : step.operands) call.operands.push_back(&values[operand]);
  try {
    Value value = step.operation->record(call);
    require(value.tensor.numel() <= program.max_elements && value.tensor.ndim() <= kMaxRank);
    value.name = absl::StrCat("v", values.size());
    values.push_back(std::move(value));
  } catch (const DTypeError&) {
    throw Inapplicable();  // which op takes which dtype is left for the library to say
  }
}

std::vector<Value> record(const Program& program) {
  std::vector<Value> values;
  while (values.size() < program.steps.size()) record_next(program, values);
  return values;
}

std::string to_string(const Program& program) {
  std::string text;
  std::vector<Value> values;
  while (values.size() < program.steps.size()) {
    try {
      record_next(program, values);
    } catch (const std::exception& error) {
      return absl::StrCat(text, "// ", program.steps[values.size()].operation->name,
                          " throws: ", error.what(), "\n");
    }
    const Value& value = values.back();
    absl::StrAppend(&text, "Tensor ", value.name, " = ", value.code, ";  // ", spell(value.tensor.dtype()),
                    "[", absl::StrJoin(value.shape(), ", "), "]\n");
  }
  return absl::StrCat(text, "eval(v", absl::StrJoin(program.outputs, ", v"),
                      ");  // with no other handle alive\n");
}

}  // namespace plait::fuzz
