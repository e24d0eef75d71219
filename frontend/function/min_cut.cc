#include "frontend/function/min_cut.h"

#include <algorithm>
#include <limits>

namespace plait::detail {
namespace {

// No arc carries more than the cost of a vertex at one of its ends, which is less than this.
constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

}  // namespace

int MinVertexCut::add_vertex(int64_t cost) {
  const int vertex = static_cast<int>(arcs_from_.size() / 2);
  arcs_from_.resize(arcs_from_.size() + 2);
  add_arc(entrance(vertex), exit(vertex), std::min(cost, kUnlimited - 1));
  return vertex;
}

void MinVertexCut::add_edge(int from, int to) { add_arc(exit(from), entrance(to), kUnlimited); }
void MinVertexCut::mark_source(int vertex) { sources_.push_back(entrance(vertex)); }
void MinVertexCut::mark_sink(int vertex) { add_arc(exit(vertex), kSink, kUnlimited); }

void MinVertexCut::add_arc(int from, int to, int64_t capacity) {
  arcs_from_[from].push_back(static_cast<int>(arcs_.size()));
  arcs_.push_back({to, capacity});
  arcs_from_[to].push_back(static_cast<int>(arcs_.size()));
  arcs_.push_back({from, 0});
}

// Fills a shortest path to the sink, and returns whether there was one. The points that a failed search came
// to can never reach the sink again. They keep their arrivals, so that later searches skip them.
bool MinVertexCut::augment_from(int source) {
  if (arrivals_[source] >= 0) return false;
  arrivals_[source] = 0;
  std::vector<int> visited = {source};
  for (size_t next = 0; next < visited.size() && arrivals_[kSink] < 0; ++next) {
    for (const int arc : arcs_from_[visited[next]]) {
      if (arcs_[arc].capacity == 0 || arrivals_[arcs_[arc].to] >= 0) continue;
      arrivals_[arcs_[arc].to] = arc;
      visited.push_back(arcs_[arc].to);
    }
  }
  if (arrivals_[kSink] < 0) return false;

  int64_t flow = kUnlimited;
  for (int point = kSink; point != source; point = arcs_[arrivals_[point] ^ 1].to)
    flow = std::min(flow, arcs_[arrivals_[point]].capacity);
  for (int point = kSink; point != source; point = arcs_[arrivals_[point] ^ 1].to) {
    arcs_[arrivals_[point]].capacity -= flow;
    arcs_[arrivals_[point] ^ 1].capacity += flow;
  }
  for (const int point : visited) arrivals_[point] = -1;
  return true;
}

std::vector<bool> MinVertexCut::points_that_reach_the_sink() const {
  std::vector<bool> reaches(arcs_from_.size());
  reaches[kSink] = true;
  for (std::vector<int> open = {kSink}; !open.empty();) {
    const int point = open.back();
    open.pop_back();
    for (const int arc : arcs_from_[point]) {
      if (arcs_[arc ^ 1].capacity == 0 || reaches[arcs_[arc].to]) continue;
      reaches[arcs_[arc].to] = true;
      open.push_back(arcs_[arc].to);
    }
  }
  return reaches;
}

std::vector<bool> MinVertexCut::solve() && {
  arrivals_.assign(arcs_from_.size(), -1);
  for (const int source : sources_) {
    while (augment_from(source)) {
    }
  }
  const std::vector<bool> reaches = points_that_reach_the_sink();
  std::vector<bool> is_cut(arcs_from_.size() / 2);
  for (int vertex = 0; vertex < std::ssize(is_cut); ++vertex)
    is_cut[vertex] = reaches[exit(vertex)] && !reaches[entrance(vertex)];
  return is_cut;
}

}  // namespace plait::detail
