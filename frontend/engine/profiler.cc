// The public Profiler, which presents a profile as a list, a table or a trace.
#include <unistd.h>

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <plait/profiler.h>

#include "runtime/execute/profile.h"
#include "runtime/inspect/printable.h"

namespace plait {

struct detail::ProfilerState {
  runtime::Profile profile;
};

namespace {

double gigabytes_a_second(int64_t bytes, double seconds) {
  return seconds > 0 ? static_cast<double>(bytes) / seconds / 1e9 : 0;
}

// Joins source lines without repeating a file's name, as in "a.cc:1, 2, b.cc:7".
std::string join_lines(const std::vector<std::string>& lines) {
  std::string text;
  std::string last_file;
  for (const std::string& line : lines) {
    const size_t colon = line.rfind(':');
    const bool repeats = std::exchange(last_file, line.substr(0, colon)) == line.substr(0, colon);
    absl::StrAppend(&text, text.empty() ? "" : ", ", repeats ? line.substr(colon + 1) : line);
  }
  return text;
}

}  // namespace

Profiler::Profiler() : state_(std::make_unique<detail::ProfilerState>()) {}
Profiler::~Profiler() = default;

void Profiler::stop() { state_->profile.stop(); }

std::vector<KernelProfile> Profiler::kernels() const {
  std::vector<KernelProfile> kernels;
  for (const auto& [site, calls, seconds, bytes] : state_->profile.data().totals)
    kernels.push_back({site.kernel, site.on_gpu, site.lines, calls, seconds, bytes});
  std::ranges::sort(kernels, std::greater(), &KernelProfile::seconds);
  return kernels;
}

std::string Profiler::table() const {
  const std::vector<KernelProfile> rows = kernels();
  int width = 6;
  double total = 0;
  for (const KernelProfile& row : rows) {
    width = std::max(width, static_cast<int>(row.name.size()));
    total += row.seconds;
  }
  std::string text = absl::StrFormat("%-*s  %-6s %8s %10s %6s %10s %8s  %s\n", width, "Kernel", "Device",
                                     "Calls", "Total ms", "Share", "Each us", "GB/s", "Lines");
  for (const KernelProfile& row : rows) {
    absl::StrAppendFormat(&text, "%-*s  %-6s %8d %10.3f %5.1f%% %10.1f %8.1f  %s\n", width, row.name,
                          row.on_gpu ? "cuda" : "cpu", row.calls, 1e3 * row.seconds,
                          total > 0 ? 100 * row.seconds / total : 0,
                          1e6 * row.seconds / static_cast<double>(row.calls),
                          gigabytes_a_second(row.bytes, row.seconds), join_lines(row.lines));
  }
  return text;
}

std::string Profiler::chrome_trace() const {
  const runtime::ProfileData data = state_->profile.data();
  const auto append = [&, process = getpid()](std::string* text, const runtime::ProfileData::Event& event) {
    const runtime::LaunchSite& site = data.totals[event.site].site;
    absl::StrAppendFormat(text,
                          R"({"name":"%s","cat":"%s","ph":"X","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,)"
                          R"("args":{"lines":%s,"bytes":%d,"GB/s":%.2f}})",
                          site.kernel, site.on_gpu ? "cuda" : "cpu", process, event.thread, 1e6 * event.start,
                          1e6 * event.seconds,
                          runtime::json_string(runtime::printable(join_lines(site.lines))), event.bytes,
                          gigabytes_a_second(event.bytes, event.seconds));
  };
  return absl::StrCat("{\"traceEvents\":[\n", absl::StrJoin(data.events, ",\n", append), "\n]}\n");
}

}  // namespace plait
