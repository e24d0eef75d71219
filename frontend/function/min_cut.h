// The cheapest set of vertices that separates the sources of a directed graph from its sinks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace plait::detail {

class MinVertexCut {
 public:
  // The cost is positive. Vertices are numbered from 0.
  int add_vertex(int64_t cost);
  void add_edge(int from, int to);
  // A source or a sink may itself be in the cut.
  void mark_source(int vertex);
  void mark_sink(int vertex);

  // Whether each vertex is in the cut. Of several cuts with the least cost, it is the nearest to the sinks.
  std::vector<bool> solve() &&;

 private:
  // The cut is found as a maximum flow. Each vertex is two points of the network, with an arc between them
  // whose capacity is the vertex's cost. Arc `a ^ 1` is the reverse of arc `a`.
  struct Arc {
    int to;
    int64_t capacity;  // that is left
  };
  static constexpr int kSink = 0;
  static int entrance(int vertex) { return 2 * vertex + 1; }
  static int exit(int vertex) { return 2 * vertex + 2; }

  void add_arc(int from, int to, int64_t capacity);
  bool augment_from(int source);
  std::vector<bool> points_that_reach_the_sink() const;

  std::vector<Arc> arcs_;
  std::vector<std::vector<int>> arcs_from_{1};
  std::vector<int> sources_;
  std::vector<int> arrivals_;  // for each point, the arc by which a search came to it, or -1
};

}  // namespace plait::detail
