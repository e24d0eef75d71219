#include "tests/random/generator.h"

#include <algorithm>

#include "tests/random/builder.h"
#include "tests/random/openings.h"

namespace plait::fuzz {
namespace {

constexpr int64_t kSmallLimit = 12'000;
constexpr int64_t kLargeLimit = 700'000;

// Seeds take the openings in turn, and each round of them has other vectors. So a few hundred programs are
// sure to try every opening on every kind of machine.
std::pair<const Opening*, Vectors> turn_of(uint64_t seed) {
  constexpr int kStride = 37;  // it shares no factor with the round's length, and spreads the costly openings
  std::vector<const Opening*> round;
  for (const Opening& opening : openings()) round.insert(round.end(), opening.weight, &opening);
  return {round[seed * kStride % round.size()],
          kAllVectors[(seed % round.size() + seed / round.size()) % kAllVectors.size()]};
}

class Generator : Builder {
 public:
  Generator(uint64_t seed, const Opening& opening)
      : Builder(seed), opening_(opening), theme_(opening_.theme) {
    program.machine = {turn_of(seed).second, random.pick(kCoreCounts), random.one_in(3)};
  }

  Program run() && {
    const bool is_small = theme_ == Theme::small || theme_ == Theme::state;
    program.max_elements = is_small ? kSmallLimit : kLargeLimit;
    program.mode = random.one_in(25) ? Mode::exported : random.one_in(4) ? Mode::traced : Mode::eager;
    if (opening_.is_traced && program.mode == Mode::eager) program.mode = Mode::traced;
    // An export is compared with a Function for its own target.
    program.machine.has_dots = program.mode != Mode::exported && !random.one_in(3);
    program.is_differentiated = random.one_in(theme_ == Theme::contraction ? 4 : 8);
    // Only the schedules of contractions depend on the cores.
    if (theme_ == Theme::contraction && random.one_in(3)) program.other_cores = random.pick(kCoreCounts);

    const bool reads_early = program.mode == Mode::eager && theme_ != Theme::huge &&
                             (theme_ == Theme::state || theme_ == Theme::table || random.one_in(3));
    add_steps(reads_early);
    choose_outputs();
    if (reads_early) choose_what_is_kept();
    program.is_differentiated = program.is_differentiated && has_gradients();
    for (int reruns = rerun_count(); reruns > 0; --reruns) program.runs.push_back(1 + random.seed());
    return std::move(program);
  }

 private:
  void add_steps(bool reads_early) {
    constexpr int kMaxAttempts = 200;
    const int64_t length = any_length();
    const std::vector<Table> tables = any_mix();
    for (int attempt = 0, added = 0; attempt < kMaxAttempts && (values.empty() || added < length);
         ++attempt) {
      const size_t before = values.size();
      try {
        if (values.empty()) {
          latest_ = opening_.add(*this);
          continue;
        }
        const int result =
            add_operation(choose(random.pick(tables)), random.one_in(5) ? any_value() : latest_);
        if (reads_early && random.one_in(2)) add_read(random.one_in(3) ? any_value() : result);
        latest_ = result;
        ++added;
      } catch (const Inapplicable&) {
        truncate(before);
      } catch (const std::exception&) {
        break;
      }
    }
  }

  // Of what follows the opening.
  int64_t any_length() {
    if (theme_ == Theme::huge) return 0;
    if (theme_ == Theme::contraction) return random.pick({0, 0, 1, 1, 2, 3});
    if (theme_ == Theme::large || theme_ == Theme::table) return random.between(1, 3);
    return random.between(1, random.one_in(30) ? 30 : 6);
  }

  // The second run gets a plan with size parameters, and the third may reuse it.
  int rerun_count() {
    if (theme_ == Theme::small || theme_ == Theme::state) return random.pick({0, 0, 0, 1, 2});
    return theme_ == Theme::huge ? random.one_in(6) : random.pick({0, 0, 0, 1, 1, 2});
  }

  // The eager model judges programs that only move and set, and the replay all but float reductions.
  std::vector<Table> any_mix() {
    const Table move = movements(), map = elementwise_operations(), reduce = reductions(), update = updates();
    if (theme_ == Theme::state) {
      return random.pick<std::vector<Table>>(
          {{update}, {update, update, move}, {update, update, update, move, map, reduce}});
    }
    if (theme_ == Theme::contraction) return {move, map, map, map, reduce, update};
    if (random.one_in(8)) return {complex_operations(), complex_operations(), move, map};
    if (random.one_in(10)) return {linear_algebra(), linear_algebra(), linear_algebra(), move, map, update};
    if (random.one_in(12)) return {transforms(), transforms(), move, map, map, reduce, update};
    if (random.one_in(6)) return {regions(), regions(), move, map, reduce, update};
    if (random.one_in(5)) return {move, map, map, reduce, contractions(), contractions(), contractions()};
    if (const Table look_up = lookups(); random.one_in(4)) {
      return random.pick<std::vector<Table>>({{look_up, move},
                                              {look_up, look_up, move, map, reduce},
                                              {look_up, look_up, map, contractions(), orderings()},
                                              {look_up, move, map, update},
                                              {resamplings(), resamplings(), move, map}});
    }
    return random.pick<std::vector<Table>>({{move},
                                            {move, map, map},
                                            {move, move, map, reduce},
                                            {move, map, preparations(), reduce},
                                            {map, map, reduce},
                                            {move, map, preparations(), reduce, orderings(), orderings()},
                                            {move, map, reduce, update}});
  }

  // Of the value, of a view of it, or of one element.
  void add_read(int step) {
    using enum Read::Way;
    if (random.one_in(3)) step = add_operation(random.one_in(2) ? element() : choose(movements()), step);
    program.steps.back().reads.push_back({step, random.pick({eval, eval, to_vector, copy_to, copy_strided})});
  }

  void choose_what_is_kept() {
    for (Step& step : program.steps) {
      if (random.one_in(5)) step.keep = random.pick({Keep::handle, Keep::handle, Keep::view, Keep::storage});
    }
  }

  // Whatever nothing reads, and now and then a value that something does.
  void choose_outputs() {
    std::vector<bool> is_read(program.steps.size());
    for (const Step& step : program.steps) {
      for (const int operand : step.operands) is_read[operand] = true;
      for (const Read& read : step.reads) is_read[read.step] = true;
    }
    is_read.back() = false;
    for (int step = 0; step < std::ssize(is_read); ++step) {
      if (!is_read[step] || random.one_in(12)) program.outputs.push_back(step);
    }
  }

  // Whether a float output follows from a float source through floats alone.
  bool has_gradients() const {
    std::vector<bool> is_watched(program.steps.size());
    const auto watched = [&](int step) { return is_watched[step]; };
    for (size_t step = 0; step < values.size(); ++step) {
      const std::vector<int>& operands = program.steps[step].operands;
      is_watched[step] =
          is_float(values[step].tensor) && (operands.empty() || std::ranges::any_of(operands, watched));
    }
    return std::ranges::any_of(program.outputs, watched);
  }

  const Opening& opening_;
  Theme theme_;
  int latest_ = 0;  // the end of the main line of steps
};

}  // namespace

Program generate(uint64_t seed) { return generate(seed, *turn_of(seed).first); }

Program generate(uint64_t seed, const Opening& opening) { return Generator(seed, opening).run(); }

}  // namespace plait::fuzz
