#include "kernels/neighbours.h"

#include "bindings/arrays.h"

namespace dpm {
namespace {

py::tuple find_neighbours(Matrix<const float> x, Matrix<const float> y, bool is_graph, Index k,
                          int threads) {
  require(x.columns == y.columns,
          "X has " + std::to_string(x.columns) + " columns but Y has " + std::to_string(y.columns));
  require(x.columns > 0, "X has no columns");
  const Index candidates = y.rows - is_graph;
  require(k >= 1 && k <= candidates, "k must be from 1 to the number of candidates, " +
                                         std::to_string(candidates) + ", got " + std::to_string(k));
  Array<std::int64_t> indices({x.rows, k});
  Array<float> distances({x.rows, k});
  const NeighbourProblem problem{
      x, y, is_graph, k, indices.mutable_data(), distances.mutable_data()};
  run_kernel([&](auto isa) { nearest_neighbours<isa>(problem, threads); });
  return py::make_tuple(indices, distances);
}

}  // namespace

void bind_neighbours(py::module_& module) {
  module.def("nearest_neighbours",
             [](const Array<float>& x, const Array<float>& y, Index k, int threads) {
               return find_neighbours(as_matrix(x, "X"), as_matrix(y, "Y"), false, k, threads);
             });
  module.def("neighbour_graph", [](const Array<float>& x, Index k, int threads) {
    return find_neighbours(as_matrix(x, "X"), as_matrix(x, "X"), true, k, threads);
  });
}

}  // namespace dpm
