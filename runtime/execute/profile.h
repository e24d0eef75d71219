// Records the launches of every thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace plait::runtime {

using ProfileClock = std::chrono::steady_clock;

// A kernel, together with the source lines that it was launched for.
struct LaunchSite {
  std::string kernel;
  bool on_gpu = false;
  std::vector<std::string> lines;
  bool operator<(const LaunchSite& other) const {
    return std::tie(kernel, on_gpu, lines) < std::tie(other.kernel, other.on_gpu, other.lines);
  }
};

struct ProfileData {
  struct Totals {
    LaunchSite site;
    int64_t calls = 0;
    double seconds = 0;
    int64_t bytes = 0;
  };
  struct Event {
    size_t site;
    int thread;
    double start;  // in seconds, since the profile began
    double seconds;
    int64_t bytes;
  };

  std::vector<Totals> totals;
  std::vector<Event> events;  // the first kMaxEvents; the totals count all
  static constexpr size_t kMaxEvents = size_t{1} << 20;
};

// A profile records from its construction until it is stopped. This class is thread-safe.
class Profile {
 public:
  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile() { stop(); }

  void stop();
  ProfileData data() const;

  static bool is_any_recording();
  // Adds a launch to every profile that is recording. It must not throw, because a plan may be half run, so
  // it drops the launch if memory runs out.
  static void report(const LaunchSite& site, ProfileClock::time_point start, ProfileClock::time_point end,
                     int64_t bytes) noexcept;

 private:
  void add(const LaunchSite& site, ProfileClock::time_point start, ProfileClock::time_point end,
           int64_t bytes);

  ProfileClock::time_point began_ = ProfileClock::now();
  std::map<LaunchSite, size_t> sites_;
  ProfileData data_;
};

}  // namespace plait::runtime
