// The results of one loop or branch. Computing one of them computes all, so an evaluation must find the
// others that the program still holds, although no edge leads to them.
#pragma once

#include <memory>
#include <vector>

namespace plait::detail {

struct Node;

// It does not keep them alive.
class Siblings {
 public:
  void add(Node* result);
  void remove(const Node* result);
  // Appends those that are alive and pending. The caller must release an edge to each.
  void retain_pending(std::vector<Node*>& found);

 private:
  std::vector<Node*> results_;
};

// The attributes of a result node. It leaves its siblings when it is destroyed, and a copy never joins them.
struct ResultOf {
  ResultOf(std::shared_ptr<Siblings> siblings, Node* self, int index);
  ResultOf(const ResultOf& other) : index(other.index) {}
  ResultOf& operator=(const ResultOf&) = delete;
  ~ResultOf();

  std::shared_ptr<Siblings> siblings;  // may be null
  const Node* self = nullptr;
  int index;
};

}  // namespace plait::detail
