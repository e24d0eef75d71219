#include <map>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <plait/binding.h>
#include <plait/caller.h>

#include "frontend/attribution.h"
#include "runtime/fork.h"

namespace plait {

Caller Caller::at(std::string_view file, uint32_t line, uint32_t column) {
  return foreign_place(file, line, column, "");
}

Caller Caller::named(std::string_view file, uint32_t number, std::string_view name) {
  return foreign_place(file, number, 0, name);
}

Caller Caller::foreign_place(std::string_view file, uint32_t line, uint32_t column, std::string_view name) {
  // Equal places share their address and that of their file's name, by which the engine tells them apart.
  struct Known {
    std::mutex mutex;
    std::set<std::string, std::less<>> texts;
    std::map<std::tuple<const char*, uint32_t, uint32_t, const char*>, Place> places;
  };
  Known& known = runtime::per_process<Known>();
  const std::scoped_lock lock(known.mutex);
  const char* path = known.texts.emplace(file).first->c_str();
  const char* label = known.texts.emplace(name).first->c_str();
  const Place& place =
      known.places.try_emplace({path, line, column, label}, Place{path, line, column, label}).first->second;
  Caller caller;
  caller.word_ = std::bit_cast<uintptr_t>(&place) + 1;
  return caller;
}

Caller detail::exchange_attribution(Caller place) { return std::exchange(attribution, place); }

void attributed_to(Caller place, const std::function<void()>& body) {
  const absl::Cleanup restore = [outer = detail::exchange_attribution(place)] {
    detail::attribution = outer;
  };
  body();
}

}  // namespace plait
