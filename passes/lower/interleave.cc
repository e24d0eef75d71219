#include "passes/lower/interleave.h"

#include <algorithm>
#include <utility>

#include "passes/nest/accesses.h"

namespace plait::passes {
namespace {

constexpr int64_t kMaxChannels = 16;

int least_factor(int count) {
  int factor = 2;
  while (count % factor != 0) ++factor;
  return factor;
}

// The stores of each channel of the array whose first channel is `first`; none, unless all are there.
std::vector<const ir::Store*> channels_from(const ir::Store& first, const std::vector<ir::Store>& stores) {
  const int64_t stride = first.access.index.coefficient(ir::kLane).value_or(0).as_constant().value_or(0);
  std::vector<const ir::Store*> channels;
  for (int64_t channel = 0; stride > 1 && stride <= kMaxChannels && channel < stride; ++channel) {
    const auto found = std::ranges::find_if(stores, [&](const ir::Store& store) {
      return store.access.memory == first.access.memory &&
             store.access.index == first.access.index + channel &&
             store.access.conditions == first.access.conditions && store.lanes == first.lanes &&
             !store.access.offset;
    });
    if (found == stores.end()) return {};
    channels.push_back(&*found);
  }
  return channels;
}

}  // namespace

State interleaved(const Scope& scope, const State& channels) {
  const auto count = static_cast<int>(channels.size());
  const int lanes = scope.type_of(channels[0]).lanes;
  if (count == 1) return channels;
  // An even number is two halves that alternate, and so on for other factors. Each vector of the result then
  // takes a few shuffles, not one a channel.
  const int parts = least_factor(count);
  std::vector<State> sources(parts);
  for (int channel = 0; channel < count; ++channel) sources[channel % parts].push_back(channels[channel]);
  for (State& source : sources) source = interleaved(scope, source);

  State result;
  for (int first = 0; first < count * lanes; first += lanes) {
    const int vector = first / parts / lanes;
    std::vector<int> pattern(lanes);
    for (int lane = 0; lane < lanes; ++lane) pattern[lane] = (first + lane) / parts % lanes;
    ValueId so_far = sources[0][vector];
    for (int part = 1; part < parts; ++part) {
      std::vector<int> next = pattern;
      for (int lane = 0; lane < lanes; ++lane) {
        const int own = (first + lane) % parts;
        next[lane] = own == part ? lanes + pattern[lane] : part == 1 ? pattern[lane] : lane;
      }
      so_far = scope.shuffle({so_far, sources[part][vector]}, std::move(next));
    }
    result.push_back(so_far);
  }
  return result;
}

State deinterleaved(const Scope& scope, const State& vectors) {
  const auto count = static_cast<int>(vectors.size());
  if (count == 1) return vectors;
  const int lanes = scope.type_of(vectors[0]).lanes, parts = least_factor(count);
  State channels(count);
  for (int part = 0; part < parts; ++part) {
    State own;  // every element whose position leaves this remainder
    for (int first = 0; first < count; first += parts) {
      ValueId so_far = vectors[first];
      for (int source = 1; source < parts; ++source) {
        std::vector<int> pattern(lanes);
        for (int lane = 0; lane < lanes; ++lane) {
          const int element = lane * parts + part;
          pattern[lane] = element / lanes == source ? lanes + element % lanes
                          : source == 1             ? element % lanes
                                                    : lane;
        }
        so_far = scope.shuffle({so_far, vectors[first + source]}, std::move(pattern));
      }
      own.push_back(so_far);
    }
    int channel = part;
    for (const ValueId vector : deinterleaved(scope, own))
      channels[std::exchange(channel, channel + parts)] = vector;
  }
  return channels;
}

void add_interleaving(Scope& scope, std::vector<ir::Store> stores, ir::SizeOracle& sizes) {
  std::vector<bool> is_added(stores.size());
  for (const ir::Store& first : stores) {
    if (is_added[&first - stores.data()]) continue;
    const std::vector<const ir::Store*> channels = channels_from(first, stores);
    if (channels.empty()) {
      ir::Store alone = first;
      alone.streaming &= first.access.index.coefficient(ir::kLane) == Expr(1);
      scope.add(std::move(alone));
    }
    State vectors;
    for (const ir::Store* channel : channels) {
      vectors.push_back(scope.widen(channel->value, first.lanes));
      is_added[channel - stores.data()] = true;
    }
    if (vectors.empty()) continue;
    Expr element = Expr::variable(ir::kLane);
    for (const ValueId vector : interleaved(scope, vectors)) {
      ir::Access access{first.access.memory, first.access.index.substitute(ir::kLane, 0) + element,
                        first.access.conditions};
      for (Expr& condition : access.conditions)
        condition = condition.substitute(ir::kLane, floor_div(element, std::ssize(channels)));
      const int per_register = scope.target().vector_bytes / byte_size(scope.type_of(vector).dtype);
      const bool streams = first.streaming && is_aligned_along(access.index, ir::kLane, per_register, &sizes);
      scope.add(ir::Store{std::move(access), vector, first.lanes, streams});
      element = element + first.lanes;
    }
  }
}

}  // namespace plait::passes
