#include "runtime/settings.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "runtime/cpu/backend.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/errors.h"
#include "runtime/fork.h"

namespace plait::runtime {
namespace {

constexpr int kMaxCacheMegabytes = 1 << 16;

constinit thread_local const ScopedSettings* innermost_scope = nullptr;
constinit std::atomic<int> chosen_threads = 0;
constexpr int kNotChosen = -1;
constinit std::atomic<int> chosen_fast_math = kNotChosen;

// An empty value counts as none.
struct Variable {
  std::string name;
  std::string value;

  [[noreturn]] void refuse(const std::string& reason) const {
    throw BadSetting(absl::StrCat(name, "=", value, ": ", reason));
  }
};

bool parse_switch(const Variable& variable, bool otherwise) {
  if (variable.value.empty()) return otherwise;
  if (variable.value != "0" && variable.value != "1") variable.refuse("expected 0 or 1");
  return variable.value == "1";
}

int parse_count(const Variable& variable, int most) {
  int count = 0;
  if (!absl::SimpleAtoi(variable.value, &count) || count < 1 || count > most) {
    variable.refuse(absl::StrCat("expected a number from 1 to ", most));
  }
  return count;
}

int parse_threads(const Variable& variable) {
  return variable.value.empty() ? std::min(available_cpus(), kMaxThreads)
                                : parse_count(variable, kMaxThreads);
}

std::vector<Stage> parse_stages(const Variable& variable) {
  const std::vector<std::string> words = absl::StrSplit(variable.value, ',', absl::SkipEmpty());
  for (const std::string& word : words) {
    if (word == "all" || std::ranges::count(kLoggedStages, word) > 0) continue;
    std::string expected = "expected a comma-separated list of ";
    for (const std::string_view stage : kLoggedStages) expected.append(stage).append(", ");
    variable.refuse(expected + "or all");
  }
  std::vector<Stage> stages;
  for (size_t stage = 0; stage < kLoggedStages.size(); ++stage) {
    const auto names_it = [&](const std::string& word) {
      return word == "all" || word == kLoggedStages[stage];
    };
    if (std::ranges::any_of(words, names_it)) stages.push_back(static_cast<Stage>(stage));
  }
  return stages;
}

const Backend* parse_cpu(const Variable& variable) {
  try {
    return &cpu_backend(variable.value);
  } catch (const std::invalid_argument& error) {
    variable.refuse(error.what());
  }
}

// Absolute, because the program may change its directory. Empty if there is none.
std::string cache_folder(absl::FunctionRef<Variable(const char*)> read) {
  if (const std::string chosen = read("PLAIT_CACHE_DIR").value; !chosen.empty()) {
    std::error_code ignored;
    return std::filesystem::absolute(chosen, ignored);
  }
  if (const std::string base = read("XDG_CACHE_HOME").value; base.starts_with('/')) return base + "/plait";
  if (const std::string home = read("HOME").value; home.starts_with('/')) return home + "/.cache/plait";
  return "";
}

DiskCache parse_disk_cache(absl::FunctionRef<Variable(const char*)> read) {
  DiskCache cache;
  if (parse_switch(read("PLAIT_CACHE"), true)) cache.folder = cache_folder(read);
  if (const Variable limit = read("PLAIT_CACHE_MB"); !limit.value.empty()) {
    cache.max_bytes = static_cast<uint64_t>(parse_count(limit, kMaxCacheMegabytes)) << 20;
  }
  return cache;
}

// A set-user-id program takes no settings from whoever runs it.
struct Environment {
  Settings settings = parse_settings([](const char* name) -> const char* { return secure_getenv(name); });
  // Settings never change, so an evaluation is not torn between the two modes.
  Settings in_other_mode = [](Settings other) {
    other.fast_math = !other.fast_math;
    return other;
  }(settings);
};

}  // namespace

Settings parse_settings(absl::FunctionRef<const char*(const char*)> variable) {
  const auto read = [&](const char* name) {
    const char* value = variable(name);
    return Variable{name, value == nullptr ? "" : value};
  };
  return {.fuse = parse_switch(read("PLAIT_FUSE"), true),
          .fast_math = parse_switch(read("PLAIT_FAST_MATH"), false),
          .check = parse_switch(read("PLAIT_CHECK"), false),
          .log_compiles = parse_switch(read("PLAIT_LOG_COMPILES"), false),
          .perf_map = parse_switch(read("PLAIT_PERF_MAP"), false),
          .cpu = parse_cpu(read("PLAIT_CPU")),
          .threads = parse_threads(read("PLAIT_THREADS")),
          .dump = parse_stages(read("PLAIT_DUMP")),
          .nvrtc = read("PLAIT_NVRTC").value,
          .cublas_lt = read("PLAIT_CUBLASLT").value,
          .lapack = read("PLAIT_LAPACK").value,
          .cuda_graphs = parse_switch(read("PLAIT_CUDA_GRAPHS"), true),
          .disk_cache = parse_disk_cache(read)};
}

const Settings& settings() {
  if (innermost_scope != nullptr) return innermost_scope->settings_;
  const Environment& environment = immortal<Environment>();
  const int chosen = chosen_fast_math.load(std::memory_order_relaxed);
  return chosen == int{environment.in_other_mode.fast_math} ? environment.in_other_mode
                                                            : environment.settings;
}

void set_fast_math(bool is_on) { chosen_fast_math.store(int{is_on}, std::memory_order_relaxed); }

int thread_count() {
  if (innermost_scope != nullptr && innermost_scope->fixes_threads_) return settings().threads;
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : settings().threads;
}

void set_thread_count(int threads) { chosen_threads.store(threads, std::memory_order_relaxed); }

ScopedSettings::ScopedSettings(const Overrides& overrides)
    : outer_(innermost_scope),
      settings_(settings()),
      fixes_threads_(overrides.threads.has_value() || (outer_ != nullptr && outer_->fixes_threads_)) {
  settings_.fuse = overrides.fuse.value_or(settings_.fuse);
  settings_.fast_math = overrides.fast_math.value_or(settings_.fast_math);
  settings_.check = overrides.check.value_or(settings_.check);
  settings_.log_compiles = overrides.log_compiles.value_or(settings_.log_compiles);
  settings_.threads = overrides.threads.value_or(settings_.threads);
  settings_.plan_observer = overrides.plan_observer.value_or(settings_.plan_observer);
  settings_.cpu = overrides.cpu_backend.value_or(settings_.cpu);
  if (overrides.cpu) settings_.cpu = parse_cpu({"PLAIT_CPU", *overrides.cpu});
  innermost_scope = this;
}

ScopedSettings::~ScopedSettings() { innermost_scope = outer_; }

}  // namespace plait::runtime
