// What every binding needs: NumPy arrays checked and turned into plain views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <string>

#include "runtime/matrix.h"

namespace dpm {

namespace py = pybind11;

// pybind11 copies an argument that is not contiguous, and casts one only where nothing is lost.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

inline void require(bool condition, const std::string& message) {
  if (!condition) throw py::value_error(message);
}

template <class T>
const T* aligned_data(const Array<T>& array, const std::string& name) {
  const void* data = static_cast<const py::array&>(array).data();
  require(reinterpret_cast<std::uintptr_t>(data) % alignof(T) == 0, name + " is not aligned");
  return static_cast<const T*>(data);
}

template <class T>
Matrix<const T> as_matrix(const Array<T>& array, const std::string& name) {
  require(array.ndim() == 2, name + " must have 2 dimensions, not " + std::to_string(array.ndim()));
  return {aligned_data(array, name), array.shape(0), array.shape(1)};
}

template <class T>
const T* as_matrix(const Array<T>& array, const std::string& name, Index rows, Index columns) {
  const Matrix<const T> matrix = as_matrix(array, name);
  require(
      matrix.rows == rows && matrix.columns == columns,
      name + " must have shape (" + std::to_string(rows) + ", " + std::to_string(columns) + ")");
  return matrix.data;
}

template <class T>
const T* as_vector(const Array<T>& array, const std::string& name, Index size) {
  require(array.ndim() == 1 && array.shape(0) == size,
          name + " must have shape (" + std::to_string(size) + ",)");
  return aligned_data(array, name);
}

// A result that starts on a cache line. In NumPy's own, each of the widest vectors straddles two.
template <class T>
Array<T> matrix_on_cache_line(Index rows, Index columns) {
  constexpr Index kSlack = kPerCacheLine<T>;
  if (columns == 0 || columns % kSlack != 0) return Array<T>({rows, columns});
  Array<T> memory({rows + 1, columns});
  const Index excess =
      reinterpret_cast<std::uintptr_t>(memory.data()) % kCacheLineBytes / sizeof(T);
  return Array<T>({rows, columns}, memory.data() + kSlack - excess, memory);
}

// Runs `call(isa)` at the active instruction-set level, without the GIL.
template <class Call>
decltype(auto) run_kernel(Call&& call) {
  const py::gil_scoped_release released;
  return dispatch(call);
}

}  // namespace dpm
