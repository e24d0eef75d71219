// The text form of a Graph, which to_string writes and parse_graph reads. One statement a line:
//
//   parameters inputs 3 scalars 1 sizes 1        # optional: by default, as many as the nodes use
//   %x: f32[n0, 8] = input 0                     # row-major and aligned as plait's buffers are
//   %y: f32[n0, 8] = input 1 strides [1, n0] align 4
//   %s: f32[] = scalar 0
//   %c: f32[] = constant -inf
//   %i: i64[8] = iota
//   %v: f32[n0, 10] = view %x[i0, i1 - 1] if i1 >= 1 && i1 < 9 else %c
//   %j = concat %y, %v axis 1
//   %z: f32[n0, 20] = input 2 expendable
//   %u: f32[n0, 20] = update %z, %x at [i0, 2*i1 + 1]
//   %m = mul %j, %s
//   %r = reduce sum %m axes [1] fixed_order
//   output %r
//   output %i align 8
//
// A type may be left out where the operands decide it. In an expression, i0, i1, ... are the positions along
// a view's axes, and n0, n1, ... are size parameters.
#pragma once

#include <stdexcept>
#include <string_view>

#include "ir/expr.h"
#include "ir/graph.h"

namespace plait::ir {

// Its message starts with the line, as in "line 3: expected ']', found 'align'".
class ParseError : public std::runtime_error {
 public:
  ParseError(int line, std::string_view message);
};

// The result is verified: a malformed graph is a ParseError too.
Graph parse_graph(std::string_view text);

Expr parse_expr(std::string_view text);

}  // namespace plait::ir
