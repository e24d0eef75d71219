#include <algorithm>
#include <map>
#include <set>

#include <plait/plait.h>

#include "tests/random/as_function.h"
#include "tests/random/bits.h"
#include "tests/random/checks.h"
#include "tests/random/execute.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

constexpr size_t kProgramsPerFastRun = 7;
constexpr size_t kProgramsPerReplay = 4;

using FirstReadings = std::map<int, Bits>;

// A value is determined if its step must give the same bits again. One that is not, but was read, goes on as
// it was read.
void replay(const Program& program, Variation variation, const FirstReadings& readings) {
  const runtime::ScopedSettings settings({.fuse = false, .check = false});
  std::vector<Value> values;
  std::vector<bool> is_known;
  std::vector<int> compared;
  Tensors tensors;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    record_next(program, values, variation);
    Value& value = values.back();
    value.model.reset();
    const bool is_determined =
        !value.depends_on_order &&
        std::ranges::all_of(program.steps[step].operands, [&](int operand) { return is_known[operand]; });
    is_known.push_back(is_determined || readings.contains(step));
    if (!readings.contains(step)) continue;
    if (is_determined) {
      compared.push_back(step);
      tensors.push_back(value.tensor);
    } else {
      value.tensor = from_bits(readings.at(step), value.tensor.shape(), value.tensor.dtype(), program.device);
    }
  }
  eval(tensors);
  for (const int step : compared)
    expect_bits(values[step], readings.at(step), read_bits(values[step].tensor));
}

class Checker {
 public:
  Checker(const Program& program, Outcome& outcome) : program_(program), outcome_(outcome) {}

  void run() {
    for (const Variation variation : program_.runs) {
      ++run_;
      try {
        program_.is_differentiated ? check_gradients(variation) : check_values(variation);
      } catch (const Inapplicable&) {
        if (variation == kAsWritten) throw;
      }
    }
  }

 private:
  void begin(const char* stage) { outcome_.stage = absl::StrCat("run ", run_, ", ", stage); }

  void check_gradients(Variation variation) {
    const auto gradients = [&] {
      const Tensors results = results_of(program_, sources_of(program_, variation), variation);
      eval(results);
      return results;
    };
    begin("checked by the interpreter");
    const runtime::ScopedSettings settings({.check = true});
    const Tensors checked = gradients();
    begin("on 3 threads, against 1");
    const OnOtherThreads threads(program_);
    expect_same_results(gradients(), checked);
  }

  void check_values(Variation variation) {
    begin("recording");
    const std::vector<Value> values = record(program_, variation);

    begin("checked by the interpreter");
    const Counters before = counters();
    const Readings checked = execute_with({.check = true}, variation);
    note_reuse(values, counters() - before);

    begin("read again, or against the eager model");
    FirstReadings first;
    for (const auto& [step, bits] : checked) {
      expect_bits(values[step], bits, first.try_emplace(step, bits).first->second);
      if (values[step].model) expect_bits(values[step], bits, *values[step].model);
    }

    begin("on 3 threads, against 1");
    const Readings threaded = execute_on_other_threads(variation);
    for (const auto& [step, bits] : threaded) expect_bits(values[step], bits, first.at(step));

    begin("against the replay");
    if (is_first_run_of_one_in(kProgramsPerReplay) || derives_from_a_read_sum(values, first))
      replay(program_, variation, first);

    begin("in fast_math, checked by the interpreter");
    if (is_first_run_of_one_in(kProgramsPerFastRun))
      execute_with({.check = true, .fast_math = true}, variation);
  }

  bool is_first_run_of_one_in(size_t programs) const {
    return run_ == 1 && program_.steps.front().seed % programs == 0;
  }

  // Replays compile most of the kernels, so most runs have one only if no other check could take its place.
  bool derives_from_a_read_sum(const std::vector<Value>& values, const FirstReadings& readings) const {
    return std::ranges::any_of(program_.steps, [&](const Step& step) {
      return std::ranges::any_of(step.operands, [&](int operand) {
        return values[operand].depends_on_order && readings.contains(operand);
      });
    });
  }

  Readings execute_with(const runtime::Overrides& overrides, Variation variation) const {
    const runtime::ScopedSettings settings(overrides);
    return execute(program_, variation);
  }

  Readings execute_on_other_threads(Variation variation) const {
    const OnOtherThreads threads(program_);
    return execute(program_, variation);
  }

  void note_reuse(const std::vector<Value>& values, const Counters& cost) {
    std::vector<Extents> shapes;
    for (const Value& value : values) shapes.push_back(value.shape());
    const bool is_new = seen_shapes_.insert(std::move(shapes)).second;
    outcome_.reused_a_plan |= is_new && cost.kernels_launched > 0 && cost.plans_built == 0;
  }

  const Program& program_;
  Outcome& outcome_;
  int run_ = 0;
  std::set<std::vector<Extents>> seen_shapes_;
};

}  // namespace

void check_eager(const Program& program, Outcome& outcome) { Checker(program, outcome).run(); }

}  // namespace plait::fuzz
