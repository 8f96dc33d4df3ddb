// The exact k nearest rows of Y for each row of X.
#pragma once

#include <cstdint>

#include "runtime/matrix.h"

namespace dpm {

// Both results are x.rows × k, nearest first; of equally near rows, the earlier comes first.
// A place that no row at a finite distance can fill has the index -1.
struct NeighbourProblem {
  Matrix<const float> x, y;
  bool is_graph;  // X is Y, and a row is not its own neighbour.
  Index k;
  std::int64_t* indices;
  float* squared_distances;
};

template <Isa>
void nearest_neighbours(const NeighbourProblem& problem, int threads);

}  // namespace dpm
