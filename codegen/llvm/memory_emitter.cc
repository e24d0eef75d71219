#include "codegen/llvm/memory_emitter.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include <llvm/Analysis/VectorUtils.h>

#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/short_copy.h"

namespace plait::codegen {
namespace {

// Beyond this, whole vectors bring in too few lanes each to beat single elements.
constexpr int64_t kMaxWindowedStride = 8;
constexpr int kGap = llvm::PoisonMaskElem;
static_assert(kGap == LanePattern::kInactive);

// A computed mask drops the few positions that are out of range.
Odds odds_of(const ir::Access& access) { return access.mask ? Odds::likely : Odds::even; }

bool has_elements_of(int min_bytes, ir::DType dtype) {
  return min_bytes != 0 && ir::byte_size(dtype) >= min_bytes;
}

llvm::Value* shuffle(llvm::IRBuilder<>& builder, llvm::Value* vector, const std::vector<int>& pattern) {
  if (llvm::ShuffleVectorInst::isIdentityMask(pattern, static_cast<int>(pattern.size()))) return vector;
  return builder.CreateShuffleVector(vector, pattern);
}

// Runs of lanes, as (first, how many), that cover so many. Each is a power of two, and starts on a multiple.
std::vector<std::pair<int, int>> pieces_of(int count) {
  std::vector<std::pair<int, int>> pieces;
  for (int first = 0; first < count; first += pieces.back().second)
    pieces.emplace_back(first, std::bit_floor(static_cast<unsigned>(count - first)));
  return pieces;
}

}  // namespace

// An access, taken apart.
struct MemoryEmitter::Site {
  llvm::Value* base;  // the memory's address, moved by an offset that all lanes share
  int base_alignment;
  ir::DType dtype;
  ir::Expr index;
  int lanes;
  llvm::Type* element;             // as memory holds it
  llvm::Type* type;                // of all the lanes
  std::optional<ir::Expr> stride;  // from lane to lane, if that is even
  ir::Conditions uniform;          // those that are the same for every lane
  ir::Conditions varying;
  // What the kernel computed, or null.
  llvm::Value* uniform_mask = nullptr;
  llvm::Value* lane_masks = nullptr;
  llvm::Value* lane_offsets = nullptr;

  bool is_masked() const { return !varying.empty() || lane_masks != nullptr; }
  bool is_adjacent() const { return stride == 1 || stride == -1; }
  bool is_windowed() const {
    const int64_t step = stride ? stride->as_constant().value_or(0) : 0;
    const int64_t limit = std::min<int64_t>(kMaxWindowedStride, lanes / 2);
    return step != 0 && step >= -limit && step <= limit;
  }
  Site unmasked() const {
    Site site = *this;
    site.varying.clear();
    site.lane_masks = nullptr;
    return site;
  }
};

// One vector's worth of adjacent elements.
struct MemoryEmitter::Window {
  int64_t offset;          // of its first element, from the element of lane 0
  std::vector<int> lanes;  // the lane that each element belongs to, or kGap
};

// The lanes [begin, end), which may be none.
struct MemoryEmitter::LaneRange {
  ir::Expr begin;
  ir::Expr end;
};

MemoryEmitter::MemoryEmitter(ControlFlow& flow, IndexEmitter& indices, const ir::Target& target,
                             std::span<const ir::Memory> memories, Values bases)
    : flow_(flow),
      builder_(flow.builder()),
      indices_(indices),
      target_(target),
      memories_(memories),
      bases_(std::move(bases)) {}

llvm::Value* MemoryEmitter::load(const ir::Access& access, Computed computed, int lanes) {
  const Site site = locate(access, computed, lanes);
  llvm::Value* zero = llvm::Constant::getNullValue(site.type);
  llvm::Value* value =
      flow_.branch(is_reached(site), [&] { return load_lanes(site); }, [&] { return zero; }, odds_of(access));
  return site.dtype == ir::DType::boolean ? builder_.CreateICmpNE(value, zero) : value;
}

void MemoryEmitter::store(const ir::Store& store, Computed computed, llvm::Value* value) {
  const Site site = locate(store.access, computed, store.lanes);
  if (site.dtype == ir::DType::boolean) value = builder_.CreateZExt(value, site.type);
  if (store.streaming && target_.has_streaming_stores) return stream(site, value);
  flow_.when(
      is_reached(site), [&] { store.is_mark ? mark(site, value) : store_lanes(site, value); }, nullptr,
      store.is_mark ? Odds::unlikely : odds_of(store.access));
}

void MemoryEmitter::prefetch(const ir::Prefetch& prefetch) {
  llvm::Value* line = address(locate({prefetch.memory, prefetch.index, {}}, {}, 1), indices_.one_lane(0, 1));
  llvm::Value* for_reading = builder_.getInt32(0);
  llvm::Value* into_every_level = builder_.getInt32(3);
  llvm::Value* as_data = builder_.getInt32(1);
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {line->getType()},
                           {line, for_reading, into_every_level, as_data});
}

void MemoryEmitter::finish() {
  if (has_streamed_) builder_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
}

MemoryEmitter::Site MemoryEmitter::locate(const ir::Access& access, Computed computed, int lanes) {
  const ir::DType dtype = memories_[access.memory].dtype;
  const ir::DType stored = dtype == ir::DType::boolean ? ir::DType::u8 : dtype;
  llvm::Type* type = register_type(builder_.getContext(), {stored, lanes});
  Site site{bases_[access.memory],
            memories_[access.memory].alignment,
            dtype,
            access.index,
            lanes,
            type->getScalarType(),
            type,
            ir::Expr(0),
            {},
            {}};
  if (lanes > 1) site.stride = access.index.coefficient(ir::kLane);
  for (const ir::Expr& condition : access.conditions)
    (lanes > 1 && condition.variables().contains(ir::kLane) ? site.varying : site.uniform)
        .push_back(condition);
  if (computed.mask != nullptr)
    (computed.mask->getType()->isVectorTy() ? site.lane_masks : site.uniform_mask) = computed.mask;
  if (computed.offset == nullptr) return site;
  site.base_alignment = std::min(site.base_alignment, ir::byte_size(dtype));
  if (computed.offset->getType()->isVectorTy()) {
    site.lane_offsets = computed.offset;
    site.stride.reset();
  } else {
    site.base = flow_.share(builder_.CreateGEP(site.element, site.base, computed.offset));
  }
  return site;
}

// Whether the conditions that all lanes share hold.
llvm::Value* MemoryEmitter::is_reached(const Site& site) {
  llvm::Value* holds = indices_.holds(site.uniform, indices_.one_lane(0, site.lanes));
  return site.uniform_mask == nullptr ? holds : builder_.CreateAnd(site.uniform_mask, holds);
}

llvm::Value* MemoryEmitter::address(const Site& site, Lanes lanes, int64_t offset) {
  llvm::Value* fixed = indices_.address(site.element, site.base, site.index + offset, lanes);
  if (site.lane_offsets == nullptr) return fixed;
  const bool is_one_lane = !lanes.numbers->getType()->isVectorTy();
  return builder_.CreateGEP(
      site.element, fixed,
      is_one_lane ? builder_.CreateExtractElement(site.lane_offsets, lanes.numbers) : site.lane_offsets);
}

// Of the element at `offset` from that of lane 0.
llvm::Align MemoryEmitter::alignment(const Site& site, int64_t offset) {
  auto multiples = static_cast<uint64_t>((site.index + offset).constant_term());
  for (const ir::Term& term : site.index.terms()) {
    const bool is_zero = llvm::is_contained(term.factors, ir::Atom{ir::Atom::Kind::variable, ir::kLane, {}});
    if (!is_zero) multiples |= static_cast<uint64_t>(term.coefficient);
  }
  return llvm::commonAlignment(llvm::Align(site.base_alignment), multiples * ir::byte_size(site.dtype));
}

llvm::Value* MemoryEmitter::mask(const Site& site) {
  llvm::Value* holds =
      flow_.broadcast(indices_.holds(site.varying, indices_.all_lanes(site.lanes)), site.lanes);
  return site.lane_masks == nullptr ? holds : builder_.CreateAnd(site.lane_masks, holds);
}

// The conditions are tested in the window's order, which is cheaper than shuffling their mask.
llvm::Value* MemoryEmitter::mask(const Site& site, const Window& window) {
  std::vector<int> lanes;
  llvm::SmallVector<llvm::Constant*, 64> used;
  for (const int lane : window.lanes) {
    lanes.push_back(lane == kGap ? 0 : lane);
    used.push_back(builder_.getInt1(lane != kGap));
  }
  llvm::Value* not_gaps = llvm::ConstantVector::get(used);
  if (!site.is_masked()) return not_gaps;
  llvm::Value* active = indices_.holds(site.varying, indices_.chosen_lanes(lanes, site.lanes));
  if (site.lane_masks != nullptr)
    active =
        builder_.CreateAnd(shuffle(builder_, site.lane_masks, lanes), flow_.broadcast(active, site.lanes));
  return site.is_adjacent() ? active : builder_.CreateAnd(active, not_gaps);
}

// Where this is false, LLVM would expand a masked access into a branch for every lane.
bool MemoryEmitter::can_mask(const Site& site) const {
  return has_elements_of(site.is_windowed() ? target_.min_masked_bytes : target_.min_gathered_bytes,
                         site.dtype);
}

// Covers the lanes from the lowest address upwards. The last window moves back to end on the highest lane.
std::vector<MemoryEmitter::Window> MemoryEmitter::windows(const Site& site) {
  const int64_t stride = site.stride.value_or(0).constant_term();
  const int64_t last_offset = std::max<int64_t>(stride * (site.lanes - 1), 0) - (site.lanes - 1);
  std::vector<Window> result;
  for (int k = 0; k < site.lanes; ++k) {
    const int lane = stride > 0 ? k : site.lanes - 1 - k;
    const int64_t offset = stride * lane;
    if (result.empty() || offset >= result.back().offset + site.lanes)
      result.push_back({std::min(offset, last_offset), std::vector<int>(site.lanes, kGap)});
    result.back().lanes[offset - result.back().offset] = lane;
  }
  return result;
}

// The active lanes, if each condition only cuts some off one end.
std::optional<MemoryEmitter::LaneRange> MemoryEmitter::active_range(const Site& site) {
  if (site.lane_masks != nullptr) return std::nullopt;
  LaneRange active{0, site.lanes};
  for (const ir::Expr& condition : site.varying) {
    const std::optional<ir::Expr> unit = ir::with_unit_stride(condition, ir::kLane);
    if (!unit) return std::nullopt;
    const ir::Expr at_first = unit->substitute(ir::kLane, 0);
    if (unit->coefficient(ir::kLane) == ir::Expr(1)) {
      active.begin = max(active.begin, -at_first);
    } else {
      active.end = min(active.end, at_first + 1);
    }
  }
  return active;
}

llvm::Value* MemoryEmitter::is_whole(const Site& site, const LaneRange& active) {
  const ir::Expr excess = active.end - active.begin - site.lanes;
  return indices_.holds({&excess, 1}, indices_.one_lane(0, site.lanes));
}

// The tail of a row whose length is known needs no mask, which many CPUs are slow to obey or lack.
std::optional<int> MemoryEmitter::leading_lanes(const Site& site) const {
  if (!site.stride || (site.stride != 1 && site.is_windowed()) || !site.is_masked() ||
      site.lane_masks != nullptr || (target_.has_avx512 && can_mask(site)))
    return std::nullopt;
  int count = site.lanes;
  for (const ir::Expr& condition : site.varying) {
    const std::optional<int64_t> last = (condition + ir::Expr::variable(ir::kLane)).as_constant();
    if (!last) return std::nullopt;
    count = static_cast<int>(std::clamp<int64_t>(*last + 1, 0, count));
  }
  return count;
}

llvm::Value* MemoryEmitter::load_leading(const Site& site, int count) {
  llvm::Value* result = llvm::Constant::getNullValue(site.type);
  for (const auto& [first, lanes] : pieces_of(count)) {
    llvm::Value* piece = builder_.CreateAlignedLoad(llvm::FixedVectorType::get(site.element, lanes),
                                                    address(site, indices_.one_lane(0, site.lanes), first),
                                                    alignment(site, first));
    llvm::SmallVector<int, 16> pattern = llvm::createSequentialMask(0, site.lanes, 0);
    std::iota(pattern.begin() + first, pattern.begin() + first + lanes, site.lanes);
    piece = builder_.CreateShuffleVector(piece, llvm::createSequentialMask(0, lanes, site.lanes - lanes));
    result = builder_.CreateShuffleVector(result, piece, pattern);
  }
  return result;
}

void MemoryEmitter::store_leading(const Site& site, int count, llvm::Value* value) {
  for (const auto& [first, lanes] : pieces_of(count)) {
    builder_.CreateAlignedStore(
        builder_.CreateShuffleVector(value, llvm::createSequentialMask(first, lanes, 0)),
        address(site, indices_.one_lane(0, site.lanes), first), alignment(site, first));
  }
}

llvm::Value* MemoryEmitter::load_lanes(const Site& site) {
  if (site.stride == 0) return load_broadcast(site);
  if (const std::optional<LanePattern> pattern = pattern_of(site)) return load_pattern(site, *pattern);
  if (const std::optional<int> count = leading_lanes(site); count && !can_mask(site))
    return site.stride == 1 ? load_leading(site, *count) : load_elements(site, *count);
  if (site.is_masked() && !can_mask(site)) {
    if (const std::optional<LaneRange> active = active_range(site); active && site.is_windowed())
      return load_range(site, *active);
    return flow_.branch(
        builder_.CreateAndReduce(mask(site)), [&] { return load_lanes(site.unmasked()); },
        [&] { return load_through_stack(site); });
  }
  if (site.is_windowed()) return load_windows(site);
  if (site.stride && !site.is_masked()) return load_elements(site, site.lanes);
  llvm::Value* addresses = address(site, indices_.all_lanes(site.lanes));
  return builder_.CreateMaskedGather(site.type, addresses, llvm::Align(), mask(site),
                                     llvm::Constant::getNullValue(site.type));
}

llvm::Value* MemoryEmitter::load_broadcast(const Site& site) {
  const auto load_element = [&]() -> llvm::Value* {
    return builder_.CreateAlignedLoad(site.element, address(site, indices_.one_lane(0, site.lanes)),
                                      alignment(site, 0));
  };
  if (!site.is_masked()) return flow_.broadcast(load_element(), site.lanes);
  llvm::Value* element = flow_.branch(builder_.CreateOrReduce(mask(site)), load_element,
                                      [&] { return llvm::Constant::getNullValue(site.element); });
  llvm::Value* everywhere = flow_.broadcast(element, site.lanes);
  return builder_.CreateSelect(mask(site), everywhere, llvm::Constant::getNullValue(site.type));
}

llvm::Value* MemoryEmitter::load_windows(const Site& site) {
  llvm::Value* result = nullptr;
  std::vector<int> pattern(site.lanes, kGap);  // where each lane is, in the result so far and the next window
  for (const Window& window : windows(site)) {
    llvm::Value* start = address(site, indices_.one_lane(0, site.lanes), window.offset);
    const llvm::Align align = alignment(site, window.offset);
    llvm::Value* loaded = nullptr;
    if (site.is_masked()) {
      loaded = builder_.CreateMaskedLoad(site.type, start, align, mask(site, window),
                                         llvm::Constant::getNullValue(site.type));
    } else {
      loaded = builder_.CreateAlignedLoad(site.type, start, align);
    }
    for (int position = 0; position < site.lanes; ++position) {
      const int lane = window.lanes[position];
      if (lane != kGap) pattern[lane] = result == nullptr ? position : site.lanes + position;
    }
    result = result == nullptr ? shuffle(builder_, loaded, pattern)
                               : builder_.CreateShuffleVector(result, loaded, pattern);
    for (const int lane : window.lanes) {
      if (lane != kGap) pattern[lane] = lane;
    }
  }
  return result;
}

// Lanes with a long stride qualify if their elements are so narrow that a register holds many more.
std::optional<LanePattern> MemoryEmitter::pattern_of(const Site& site) const {
  if (site.lane_masks != nullptr || site.lane_offsets != nullptr || site.is_adjacent()) return std::nullopt;
  const int window = target_.vector_bytes / ir::byte_size(site.dtype);
  if (site.is_windowed() || (site.stride && window <= site.lanes)) return std::nullopt;
  return find_lane_pattern(site.index, site.varying, site.lanes, window);
}

llvm::Value* MemoryEmitter::load_pattern(const Site& site, const LanePattern& pattern) {
  llvm::Value* zero = llvm::Constant::getNullValue(site.type);
  if (pattern.starts.empty()) return zero;
  Values windows;
  for (const int64_t start : pattern.starts) {
    windows.push_back(builder_.CreateAlignedLoad(llvm::FixedVectorType::get(site.element, pattern.width),
                                                 address(site, indices_.one_lane(0, site.lanes), start),
                                                 llvm::Align()));
  }
  llvm::Value* all = windows.size() == 1 ? windows[0] : llvm::concatenateVectors(builder_, windows);
  llvm::Value* lanes = builder_.CreateShuffleVector(all, pattern.places);
  if (!llvm::is_contained(pattern.places, LanePattern::kInactive)) return lanes;
  std::vector<int> active(site.lanes);
  for (int lane = 0; lane < site.lanes; ++lane)
    active[lane] = pattern.places[lane] == LanePattern::kInactive ? site.lanes + lane : lane;
  return builder_.CreateShuffleVector(lanes, zero, active);
}

llvm::Value* MemoryEmitter::load_elements(const Site& site, int count) {
  llvm::Value* result = llvm::Constant::getNullValue(site.type);
  uint64_t lane = 0;
  for (llvm::Value* element : element_addresses(site, count)) {
    result = builder_.CreateInsertElement(
        result, builder_.CreateAlignedLoad(site.element, element, llvm::Align()), lane++);
  }
  return result;
}

// Unless all lanes are active, the load is from a copy of the active stretch of memory, among zeros.
llvm::Value* MemoryEmitter::load_range(const Site& site, const LaneRange& active) {
  const int64_t stride = site.stride.value_or(0).constant_term();
  const int64_t vectors = std::abs(stride);
  const ir::Expr lowest =
      stride * (stride > 0 ? active.begin : active.end - 1);  // from the element of lane 0
  const ir::Expr elements = (active.end - active.begin - 1) * vectors + 1;
  const auto in_memory = [&] { return address(site, indices_.one_lane(0, site.lanes)); };
  const auto on_stack = [&] {
    llvm::Value* slot = stack_slot(llvm::ArrayType::get(site.type, vectors));
    for (int64_t vector = 0; vector < vectors; ++vector) {
      builder_.CreateAlignedStore(llvm::Constant::getNullValue(site.type),
                                  builder_.CreateConstGEP1_64(site.element, slot, vector * site.lanes),
                                  llvm::Align());
    }
    if (stride < 0) slot = builder_.CreateConstGEP1_64(site.element, slot, vectors * (site.lanes - 1));
    llvm::Value* offset = indices_.value(lowest);
    llvm::Value* to = builder_.CreateGEP(site.element, slot, offset);
    llvm::Value* from = builder_.CreateGEP(site.element, in_memory(), offset);
    copy(site, to, from, elements);
    return slot;
  };
  Site whole = site.unmasked();
  whole.base = flow_.branch(is_whole(site, active), in_memory, on_stack);
  whole.base_alignment = 1;
  whole.index = stride * ir::Expr::variable(ir::kLane);
  return load_windows(whole);
}

llvm::Value* MemoryEmitter::load_through_stack(const Site& site) {
  llvm::Value* slot = stack_slot(site.type);
  builder_.CreateAlignedStore(llvm::Constant::getNullValue(site.type), slot, llvm::Align());
  for_active_lanes(site, [&](llvm::Value* in_memory, llvm::Value* on_stack) {
    builder_.CreateStore(builder_.CreateAlignedLoad(site.element, in_memory, llvm::Align()), on_stack);
  });
  return builder_.CreateAlignedLoad(site.type, slot, llvm::Align());
}

void MemoryEmitter::store_lanes(const Site& site, llvm::Value* value) {
  if (site.lanes == 1) {
    builder_.CreateAlignedStore(value, address(site, indices_.one_lane(0, 1)), alignment(site, 0));
  } else if (const std::optional<int> count = leading_lanes(site)) {
    site.stride == 1 ? store_leading(site, *count, value) : store_elements(site, *count, value);
  } else if (const std::optional<LaneRange> active = active_range(site);
             active && site.stride == 1 && site.is_masked() && !can_mask(site)) {
    store_range(site, *active, value);
  } else if (site.is_masked() && !can_mask(site)) {
    flow_.when(
        builder_.CreateAndReduce(mask(site)), [&] { store_lanes(site.unmasked(), value); },
        [&] { store_through_stack(site, value); });
  } else if (site.is_adjacent() ||
             (site.is_windowed() && can_mask(site) && (site.is_masked() || target_.has_avx512))) {
    // On AMD's cores, a masked store of AVX2 is slower than a store of each element.
    store_windows(site, value);
  } else if (site.stride && !site.is_masked()) {
    store_elements(site, site.lanes, value);
  } else {
    llvm::Value* addresses = address(site, indices_.all_lanes(site.lanes));
    // A scatter takes a vector of addresses even if they are all one.
    builder_.CreateMaskedScatter(value, flow_.broadcast(addresses, site.lanes), llvm::Align(), mask(site));
  }
}

void MemoryEmitter::store_windows(const Site& site, llvm::Value* value) {
  for (const Window& window : windows(site)) {
    llvm::Value* start = address(site, indices_.one_lane(0, site.lanes), window.offset);
    llvm::Value* arranged = shuffle(builder_, value, window.lanes);
    if (site.is_adjacent() && !site.is_masked()) {
      builder_.CreateAlignedStore(arranged, start, alignment(site, window.offset));
    } else {
      builder_.CreateMaskedStore(arranged, start, alignment(site, window.offset), mask(site, window));
    }
  }
}

void MemoryEmitter::store_elements(const Site& site, int count, llvm::Value* value) {
  uint64_t lane = 0;
  for (llvm::Value* element : element_addresses(site, count))
    builder_.CreateAlignedStore(builder_.CreateExtractElement(value, lane++), element, llvm::Align());
}

void MemoryEmitter::store_range(const Site& site, const LaneRange& active, llvm::Value* value) {
  const auto in_part = [&] {
    llvm::Value* slot = stack_slot(site.type);
    builder_.CreateAlignedStore(value, slot, llvm::Align());
    llvm::Value* first = indices_.value(active.begin);
    llvm::Value* to = address(site, {first, site.lanes});
    llvm::Value* from = builder_.CreateGEP(site.element, slot, first);
    copy(site, to, from, active.end - active.begin);
  };
  flow_.when(is_whole(site, active), [&] { store_lanes(site.unmasked(), value); }, in_part);
}

void MemoryEmitter::store_through_stack(const Site& site, llvm::Value* value) {
  builder_.CreateAlignedStore(value, stack_slot(site.type), llvm::Align());
  for_active_lanes(site, [&](llvm::Value* in_memory, llvm::Value* on_stack) {
    builder_.CreateAlignedStore(builder_.CreateLoad(site.element, on_stack), in_memory, llvm::Align());
  });
}

// All that the usual path pays is one test.
void MemoryEmitter::mark(const Site& site, llvm::Value* value) {
  if (site.lanes == 1) return store_lanes(site, value);
  flow_.when(
      builder_.CreateOrReduce(mask(site)), [&] { store_through_stack(site, value); }, nullptr,
      Odds::unlikely);
}

void MemoryEmitter::stream(const Site& site, llvm::Value* value) {
  const llvm::Align align(std::min(site.lanes * ir::byte_size(site.dtype), target_.vector_bytes));
  llvm::StoreInst* store =
      builder_.CreateAlignedStore(value, address(site, indices_.one_lane(0, site.lanes)), align);
  store->setMetadata(
      llvm::LLVMContext::MD_nontemporal,
      llvm::MDNode::get(builder_.getContext(), llvm::ConstantAsMetadata::get(builder_.getInt32(1))));
  has_streamed_ = true;
}

// Each from the one before, so that an unknown stride takes one register and not one for each multiple.
Values MemoryEmitter::element_addresses(const Site& site, int count) {
  llvm::Value* stride = indices_.value(site.stride.value_or(0));
  Values addresses = {address(site, indices_.one_lane(0, site.lanes))};
  while (std::ssize(addresses) < count)
    addresses.push_back(builder_.CreateGEP(site.element, addresses.back(), stride));
  addresses.truncate(count);
  return addresses;
}

// A loop that hands `move` the address of each active lane in memory, and in the stack slot.
void MemoryEmitter::for_active_lanes(const Site& site,
                                     llvm::function_ref<void(llvm::Value*, llvm::Value*)> move) {
  const auto visit = [&](llvm::Value* number, const Values& /*carried*/) {
    const Lanes lane{number, site.lanes};
    llvm::Value* is_active = indices_.holds(site.varying, lane);
    if (site.lane_masks != nullptr)
      is_active = builder_.CreateAnd(builder_.CreateExtractElement(site.lane_masks, number), is_active);
    flow_.when(is_active, [&] {
      llvm::Value* in_memory = address(site, lane);
      move(in_memory, builder_.CreateGEP(site.element, stack_slot(site.type), number));
    });
    return Values();
  };
  flow_.loop(builder_.getInt64(0), builder_.getInt64(site.lanes), {}, visit);
}

void MemoryEmitter::copy(const Site& site, llvm::Value* to, llvm::Value* from, const ir::Expr& elements) {
  if (short_copy_ == nullptr) short_copy_ = define_short_copy(*builder_.GetInsertBlock()->getParent());
  llvm::Value* bytes = indices_.value(elements * ir::byte_size(site.dtype));
  builder_.CreateCall(short_copy_, {to, from, bytes})->setCallingConv(short_copy_->getCallingConv());
}

llvm::Value* MemoryEmitter::stack_slot(llvm::Type* type) {
  llvm::Value*& slot = stack_slots_[type];
  if (slot == nullptr) {
    llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }
  return slot;
}

}  // namespace plait::codegen
