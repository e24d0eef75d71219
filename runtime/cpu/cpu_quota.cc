#include "runtime/cpu/cpu_quota.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

namespace plait::runtime {
namespace {

using Strings = std::vector<std::string>;

constexpr int kUnlimited = std::numeric_limits<int>::max();

Strings lines_of(const std::string& path) {
  Strings lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

struct Mount {
  bool is_unified;    // version 2
  std::string group;  // the one that `folder` shows; empty for the topmost
  std::string folder;
};

// A line is: ID PARENT DEVICE GROUP FOLDER OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS.
std::optional<Mount> parse_mount(const std::string& line) {
  const Strings fields = absl::StrSplit(line, ' ');
  if (fields.size() < 10) return {};
  const std::string& type = fields[fields.size() - 3];
  Mount mount{.is_unified = type == "cgroup2"};
  if (!mount.is_unified && !(type == "cgroup" && lists_cpu(fields.back()))) return {};
  if (!absl::CUnescape(fields[3], &mount.group) || !absl::CUnescape(fields[4], &mount.folder)) return {};
  if (mount.group == "/") mount.group.clear();
  return mount;
}

// The path of the process's group, from the mount's folder. A line is ID:CONTROLLERS:GROUP.
std::string own_group(const Mount& mount, const Strings& memberships) {
  for (const std::string& line : memberships) {
    const Strings fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3 || !(mount.is_unified ? fields[1].empty() : lists_cpu(fields[1]))) continue;
    if (fields[2].starts_with(mount.group + "/")) return fields[2].substr(mount.group.size());
  }
  return "";
}

// No limit is spelled "max" in version 2, which reads as 0, and -1 in version 1.
int quota_in(const std::string& folder, bool is_unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return kUnlimited;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kUnlimited));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  const Strings memberships = lines_of(root + "/proc/self/cgroup");
  int least = kUnlimited;
  for (const std::string& line : lines_of(root + "/proc/self/mountinfo")) {
    const std::optional<Mount> mount = parse_mount(line);
    if (!mount) continue;
    const std::string top = root + mount->folder;
    for (std::string group = own_group(*mount, memberships);; group.resize(group.rfind('/'))) {
      least = std::min(least, quota_in(top + group, mount->is_unified));
      if (group.empty()) break;
    }
  }
  if (least == kUnlimited) return {};
  return least;
}

}  // namespace plait::runtime
