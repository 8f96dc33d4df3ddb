#include "kernels/row_sums.h"

#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace dpm {
namespace {

// Rows taken together, so that a sum is loaded and stored once for all of them.
constexpr Index kBatch = 8;
// Columns taken together, so that the batch stays in the L1 cache from one sum to the next.
constexpr Index kStretch = 512;

inline Vec<double> load_widened(const float* from) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));  // GCC would convert it in halves.
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#elif defined(__aarch64__)
  return vcvt_f64_f32(vld1_f32(from));
#else
  return Vec<double>{from[0], from[1]};
#endif
}

template <Index kRows>
void add_stretch(const float* const* rows, const double* weights, Index begin, Index end,
                 double* sum) {
  const float* row[kRows];
  double weight[kRows];
  for (Index r = 0; r < kRows; ++r) row[r] = rows[r], weight[r] = weights[r];
  Index j = begin;
  for (; j + kLanes<double> <= end; j += kLanes<double>) {
    Vec<double> total = load(sum + j);
#pragma GCC unroll 8
    for (Index r = 0; r < kRows; ++r) total += weight[r] * load_widened(row[r] + j);
    store(sum + j, total);
  }
  for (; j < end; ++j) {
    for (Index r = 0; r < kRows; ++r) sum[j] += weight[r] * row[r][j];
  }
}

template <Index kRows>
void add_batch(const float* const* rows, Index first, Matrix<const double> weights,
               Matrix<double> sums) {
  for (Index begin = 0; begin < sums.columns; begin += kStretch) {
    for (Index s = 0; s < sums.rows; ++s) {
      add_stretch<kRows>(rows + first, weights.data + s * weights.columns + first, begin,
                         min(begin + kStretch, sums.columns), sums.data + s * sums.columns);
    }
  }
}

}  // namespace

template <>
void add_row_sums<kIsa>(const float* const* rows, Matrix<const double> weights,
                        Matrix<double> sums) {
  Index first = 0;
  for (; first + kBatch <= weights.columns; first += kBatch) {
    if (first % (8 * kBatch) == 0) check_interrupt();
    add_batch<kBatch>(rows, first, weights, sums);
  }
  for (; first < weights.columns; ++first) add_batch<1>(rows, first, weights, sums);
}

}  // namespace dpm
