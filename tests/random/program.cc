#include "tests/random/program.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "frontend/extents.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

bool is_operand(const Step& reader, int step) { return std::ranges::count(reader.operands, step) > 0; }

// A source was made to fit the other operands of its first reader, and so it follows their extents.
Extents shape_of_source(const Program& program, const std::vector<Value>& values, Variation variation) {
  const int source = static_cast<int>(values.size());
  const Extents& written = program.steps[source].shape;
  if (variation == kAsWritten) return written;
  Extents shape;
  for (const int64_t extent : written) shape.push_back(vary(program, extent, variation));
  const auto reader =
      std::ranges::find_if(program.steps, [&](const Step& step) { return is_operand(step, source); });
  if (reader == program.steps.end() || reader->operation->arity == Arity::arranged) return shape;
  for (const int other : reader->operands) {
    if (other >= source) continue;
    const Extents theirs = values[other].shape();
    for (size_t back = 1; back <= std::min(shape.size(), theirs.size()); ++back) {
      const size_t axis = shape.size() - back;
      if (written[axis] != 1) shape[axis] = theirs[theirs.size() - back];
    }
  }
  return shape;
}

std::string spell_read(const Read& read) {
  constexpr std::array kCalls = {"eval()", "to_vector<T>()", "copy_to(span)", "copy_to(first, strides)"};
  return absl::StrCat("v", read.step, ".", kCalls[static_cast<int>(read.way)], ";\n");
}

std::string spell_release(const Program& program, int step) {
  constexpr std::array kFormats = {"v$0 = {};\n", "", "v$0 = v$0.flip(every_axis);\n",
                                   "Storage s$0 = std::exchange(v$0, {}).storage();\n"};
  return absl::Substitute(kFormats[static_cast<int>(program.steps[step].keep)], step);
}

std::string spell_run(const Program& program, Variation variation) {
  std::string text;
  std::vector<Value> values;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    try {
      record_next(program, values, variation);
    } catch (const Inapplicable&) {
      return "// left out, as a step does not suit its operands\n";
    } catch (const std::exception& error) {
      return absl::StrCat(text, "// ", program.steps[step].operation->name, " throws: ", error.what(), "\n");
    }
    const Value& value = values.back();
    absl::StrAppend(&text, "Tensor ", value.name, " = ", value.code, ";  // ", spell(value.tensor.dtype()),
                    "[", absl::StrJoin(value.shape(), ", "), "]\n");
    for (const Event& event : events_after(program, step)) {
      text += event.way ? spell_read({event.step, *event.way}) : spell_release(program, event.step);
    }
  }
  return absl::StrCat(text, "eval(v", absl::StrJoin(program.outputs, ", v"),
                      ");  // and then all that is held is read\n");
}

bool is_read_by(const Step& reader, int step) {
  return std::ranges::count(reader.reads, step, &Read::step) > 0;
}

bool is_used_after(const Program& program, int value, int step) {
  return std::ranges::count(program.outputs, value) > 0 ||
         std::any_of(program.steps.begin() + step + 1, program.steps.end(),
                     [&](const Step& later) { return is_operand(later, value) || is_read_by(later, value); });
}

Call start_call(const Program& program, size_t number, Variation variation) {
  const Step& step = program.steps[number];
  return {.step = step,
          .result_name = absl::StrCat("v", number),
          .random = Random(step.seed),
          .numbers = Random(step.seed + variation + 1),
          .is_varied = variation != kAsWritten,
          .device = program.device};
}

Value finish_call(const Program& program, Call& call) {
  constexpr int kMaxRank = 7;
  require(count_of(call.source_shape) <= program.max_elements);
  try {
    Value value = call.step.operation->record(call);
    require(count_of(value.shape()) <= program.max_elements && value.tensor.ndim() <= kMaxRank);
    value.name = call.result_name;
    return value;
  } catch (const DTypeError&) {
    throw Inapplicable();  // which op takes which dtype is left for the library to say
  }
}

}  // namespace

std::string name_of_extent(int64_t extent) { return absl::StrCat("n", extent); }

int64_t number_behind(Extent extent) {
  if (extent.is_number()) return extent.value();
  const auto number = [](const ir::Atom& size) {
    return ir::Expr(std::stoll(detail::name_of_size(size.id).substr(1)));
  };
  return detail::expression_of(extent).replace(number).constant_term();
}

Extents Value::shape() const {
  Extents extents;
  for (const Extent extent : detail::extents_of(tensor.shape())) extents.push_back(number_behind(extent));
  return extents;
}

// Equal extents stay equal, and a quarter of them never change. The others mostly stay in their size class,
// so that a plan can serve again.
int64_t vary(const Program& program, int64_t extent, Variation variation) {
  if (variation == kAsWritten || extent < 2 || Random(program.steps.front().seed + extent).one_in(4))
    return extent;
  Random random(variation * 1000 + extent);
  if (random.one_in(10)) return random.pick<int64_t>({0, 1, 1, 2, 3, 16, 32, 33, 64, extent / 8, extent * 3});
  return random.between(std::max<int64_t>(extent * 2 / 3, 2), extent + extent / 8 + 3);
}

Value record_source(const Program& program, int step, const Extents& shape) {
  Call call = start_call(program, step, kAsWritten);
  call.source_shape = shape;
  return finish_call(program, call);
}

void record_next(const Program& program, std::vector<Value>& values, Variation variation) {
  Call call = start_call(program, values.size(), variation);
  for (const int operand : call.step.operands) call.operands.push_back(&values[operand]);
  if (call.operands.empty()) call.source_shape = shape_of_source(program, values, variation);
  values.push_back(finish_call(program, call));
}

std::vector<Value> record(const Program& program, Variation variation) {
  std::vector<Value> values;
  while (values.size() < program.steps.size()) record_next(program, values, variation);
  return values;
}

std::vector<Event> events_after(const Program& program, int step) {
  const Step& current = program.steps[step];
  std::vector<Event> events;
  for (const Read& read : current.reads) events.push_back({read.step, read.way});
  for (int value = 0; value <= step; ++value) {
    const bool is_read = is_read_by(current, value);
    if (!(is_read || is_operand(current, value) || value == step)) continue;
    if (!is_used_after(program, value, step)) events.insert(is_read ? events.end() : events.begin(), {value});
  }
  return events;
}

std::string to_string(const Program& program) {
  constexpr std::array kModes = {"eager", "traced", "exported"};
  std::string text = absl::StrCat(
      "const OnMachine machine(", to_string(program.machine), ");  // ",
      kModes[static_cast<int>(program.mode)], program.is_differentiated ? ", differentiated" : "",
      program.other_cores ? absl::StrCat(", and on ", *program.other_cores, " cores") : "", "\n");
  for (const Variation run : program.runs) absl::StrAppend(&text, "{\n", spell_run(program, run), "}\n");
  return text;
}

}  // namespace plait::fuzz
