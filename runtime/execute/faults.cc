#include "runtime/execute/faults.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <span>
#include <utility>
#include <variant>

#include <absl/strings/str_cat.h>

#include "ir/graph/lookup.h"

namespace plait::runtime {
namespace {

// Beyond this many open checks, wait for the device. Otherwise a loop that reads nothing would collect them
// without bound.
constexpr size_t kMaxOpenChecks = 512;

struct Check {
  uint64_t serial;
  std::shared_ptr<const Status> status;
  int word;
  std::string place;
  std::variant<int64_t, ir::LinalgRoutine>
      subject;  // the extent that is indexed, or the routine that may fail
};

using Checks = std::vector<std::shared_ptr<const Check>>;

uint64_t serial_of(const std::shared_ptr<const Check>& check) { return check->serial; }

}  // namespace

class Faults {
 public:
  Checks checks;  // at least one, in the order that they were made
};

namespace {

FaultsRef faults_of(Check check) {
  static std::atomic<uint64_t> count = 0;
  check.serial = count++;
  return std::make_shared<const Faults>(Faults{{std::make_shared<const Check>(std::move(check))}});
}

}  // namespace

Status::Status(const Backend& backend, int words)
    : backend_(backend),
      memory_(backend.allocate(static_cast<size_t>(words) * ir::kStatusWordBytes)),
      is_known_(!backend.target().is_gpu()) {
  backend.clear(address(), memory_->size());
}

int64_t Status::word(int number) const {
  if (!memory_->gpu()) {
    int64_t word = 0;
    std::memcpy(&word, memory_->data() + std::ptrdiff_t{number} * ir::kStatusWordBytes, sizeof word);
    return word;
  }
  if (!is_known()) {
    const std::scoped_lock lock(mutex_);
    if (!is_known()) {
      words_.resize(memory_->size() / ir::kStatusWordBytes);
      backend_.copy_to_host(std::as_writable_bytes(std::span(words_)), memory_->data());
      is_known_.store(true, std::memory_order_release);
    }
  }
  return words_[number];
}

bool Status::is_all_clear() const {
  for (int number = 0; number < static_cast<int>(memory_->size() / ir::kStatusWordBytes); ++number) {
    if (!is_clear(number)) return false;
  }
  return true;
}

FaultsRef faults_of_check(std::shared_ptr<const Status> status, int word, std::string place, int64_t extent) {
  return faults_of({0, std::move(status), word, std::move(place), extent});
}

FaultsRef faults_of_check(std::shared_ptr<const Status> status, int word, std::string place,
                          ir::LinalgRoutine routine) {
  return faults_of({0, std::move(status), word, std::move(place), routine});
}

FaultsRef combine(const FaultsRef& a, const FaultsRef& b) {
  if (a == nullptr || a == b) return b;
  if (b == nullptr || std::ranges::includes(a->checks, b->checks, {}, serial_of, serial_of)) return a;
  if (std::ranges::includes(b->checks, a->checks, {}, serial_of, serial_of)) return b;
  Faults both;
  std::ranges::set_union(a->checks, b->checks, std::back_inserter(both.checks), {}, serial_of, serial_of);
  return std::make_shared<const Faults>(std::move(both));
}

FaultsRef still_open(const FaultsRef& faults) {
  if (faults == nullptr) return nullptr;
  if (faults->checks.size() > kMaxOpenChecks) return settled(faults);
  Faults open;
  for (const auto& check : faults->checks) {
    const bool is_known = check->status->is_known();
    if (is_known && check->status->word(check->word) == 0) continue;
    open.checks.push_back(check);
    if (is_known) break;  // Only the earliest failure is reported, so the later checks do not matter.
  }
  if (open.checks.size() == faults->checks.size()) return faults;
  return open.checks.empty() ? nullptr : std::make_shared<const Faults>(std::move(open));
}

FaultsRef settled(const FaultsRef& faults) {
  if (faults == nullptr) return nullptr;
  for (const auto& check : faults->checks) {
    if (check->status->word(check->word) != 0) return std::make_shared<const Faults>(Faults{{check}});
  }
  return nullptr;
}

void throw_if_failed(const FaultsRef& faults) {
  const FaultsRef failed = settled(faults);
  if (failed == nullptr) return;
  const Check& check = *failed->checks.front();
  if (const auto* routine = std::get_if<ir::LinalgRoutine>(&check.subject))
    throw BadMatrix(check.place + std::string(info(*routine).failure));
  throw BadIndex(absl::StrCat(check.place, "the index ", check.status->word(check.word),
                              " is out of range for an axis of extent ", std::get<int64_t>(check.subject)));
}

}  // namespace plait::runtime
