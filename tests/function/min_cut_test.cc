// The cut that chooses what a trace folds, against a search of every set of vertices.
#include "frontend/function/min_cut.h"

#include <array>
#include <limits>
#include <random>

#include <gtest/gtest.h>

namespace plait::detail {
namespace {

constexpr int kVertices = 8;

// Each set is a bit mask. Edges lead to higher vertices.
struct SmallGraph {
  std::array<int64_t, kVertices> costs{};
  std::array<unsigned, kVertices> predecessors{};
  unsigned sources = 0;
  unsigned sinks = 0;

  // Those that a path from a source comes to, and passes.
  unsigned reached(unsigned cut) const {
    unsigned found = 0;
    for (int vertex = 0; vertex < kVertices; ++vertex) {
      if ((sources >> vertex & 1) != 0 || (predecessors[vertex] & found) != 0) found |= 1U << vertex & ~cut;
    }
    return found;
  }
  int64_t cost(unsigned cut) const {
    if ((reached(cut) & sinks) != 0) return std::numeric_limits<int64_t>::max();
    int64_t total = 0;
    for (int vertex = 0; vertex < kVertices; ++vertex) total += (cut >> vertex & 1) * costs[vertex];
    return total;
  }

  unsigned solve() const {
    MinVertexCut network;
    for (int vertex = 0; vertex < kVertices; ++vertex) {
      network.add_vertex(costs[vertex]);
      if ((sources >> vertex & 1) != 0) network.mark_source(vertex);
      if ((sinks >> vertex & 1) != 0) network.mark_sink(vertex);
      for (int from = 0; from < vertex; ++from) {
        if ((predecessors[vertex] >> from & 1) != 0) network.add_edge(from, vertex);
      }
    }
    const std::vector<bool> is_cut = std::move(network).solve();
    unsigned cut = 0;
    for (int vertex = 0; vertex < kVertices; ++vertex) cut |= unsigned{is_cut[vertex]} << vertex;
    return cut;
  }
};

TEST(MinVertexCut, IsTheCheapestAndOfThoseTheLatest) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    SmallGraph graph{.sources = static_cast<unsigned>(random() & 0x0f),
                     .sinks = static_cast<unsigned>(random() & 0xf8)};
    for (int vertex = 0; vertex < kVertices; ++vertex) {
      graph.costs[vertex] = 1 + static_cast<int64_t>(random() % 4);
      graph.predecessors[vertex] = random() & ((1U << vertex) - 1);
    }
    const unsigned found = graph.solve();
    for (unsigned other = 0; other < 1U << kVertices; ++other) {
      ASSERT_LE(graph.cost(found), graph.cost(other)) << "trial " << trial;
      if (graph.cost(found) != graph.cost(other)) continue;
      ASSERT_EQ(graph.reached(other) & ~graph.reached(found), 0U) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace plait::detail
