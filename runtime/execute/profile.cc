#include "runtime/execute/profile.h"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <new>

#include "runtime/fork.h"

namespace plait::runtime {
namespace {

// The profiles that are recording. The mutex also guards the data of every Profile.
struct Recording {
  ForkSafeMutex mutex;
  std::vector<Profile*> profiles;
};

constinit std::atomic<bool> any_recording = false;

double seconds_in(ProfileClock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

Profile::Profile() {
  auto& recording = immortal<Recording>();
  const std::scoped_lock lock(recording.mutex);
  recording.profiles.push_back(this);
  any_recording = true;
}

void Profile::stop() {
  auto& recording = immortal<Recording>();
  const std::scoped_lock lock(recording.mutex);
  std::erase(recording.profiles, this);
  any_recording = !recording.profiles.empty();
}

ProfileData Profile::data() const {
  const std::scoped_lock lock(immortal<Recording>().mutex);
  return data_;
}

bool Profile::is_any_recording() { return any_recording.load(std::memory_order_relaxed); }

void Profile::add(const LaunchSite& site, ProfileClock::time_point start, ProfileClock::time_point end,
                  int64_t bytes) {
  if (start < began_) return;
  auto known = sites_.find(site);
  if (known == sites_.end()) {
    data_.totals.push_back({site});
    known = sites_.emplace(site, data_.totals.size() - 1).first;
  }
  ProfileData::Totals& totals = data_.totals[known->second];
  ++totals.calls;
  totals.seconds += seconds_in(end - start);
  totals.bytes += bytes;
  if (data_.events.size() < ProfileData::kMaxEvents)
    data_.events.push_back(
        {known->second, gettid(), seconds_in(start - began_), seconds_in(end - start), bytes});
}

void Profile::report(const LaunchSite& site, ProfileClock::time_point start, ProfileClock::time_point end,
                     int64_t bytes) noexcept {
  auto& recording = immortal<Recording>();
  const std::scoped_lock lock(recording.mutex);
  try {
    for (Profile* profile : recording.profiles) profile->add(site, start, end, bytes);
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace plait::runtime
