#include "kernels/rbf.h"

#include "bindings/arrays.h"

namespace dpm {
namespace {

template <class T>
Array<T> pairwise_matrix(const Array<T>& x_array, const Array<T>& y_array, Pairwise measure,
                         T gamma, int threads) {
  const auto x = as_matrix(x_array, "X"), y = as_matrix(y_array, "Y");
  require(x.columns == y.columns,
          "X has " + std::to_string(x.columns) + " columns but Y has " + std::to_string(y.columns));
  require(x.columns > 0, "X has no columns");
  require(gamma >= 0, "gamma must not be negative");
  Array<T> out = matrix_on_cache_line<T>(x.rows, y.rows);
  const PairwiseProblem<T> problem{x, y, measure, gamma, out.mutable_data()};
  run_kernel([&](auto isa) { pairwise<isa>(problem, threads); });
  return out;
}

}  // namespace

void bind_rbf(py::module_& module) {
  py::enum_<Pairwise>(module, "Pairwise")
      .value("dot", Pairwise::dot)
      .value("squared_distance", Pairwise::squared_distance)
      .value("rbf", Pairwise::rbf);
  module.def("pairwise", pairwise_matrix<float>);
  module.def("pairwise", pairwise_matrix<double>);
}

}  // namespace dpm
