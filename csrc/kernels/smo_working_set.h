// Sequential minimal optimisation of the problem in smo.h, within a working set of its rows.
//
// Each step raises one coefficient and lowers another by as much. The pair is the second-order
// choice of Fan, Chen and Lin (2005):
//
//     i = argmax r_i                    among the rows that can rise,
//     j = argmax (r_i − r_j)² / η_ij    among those that can fall and have r_j < r_i,
//
// with η_ij = K_ii + K_jj − 2 K_ij. The step is (r_i − r_j) / η_ij, cut short at the bounds.
//
// Residuals are float32 here, for twice the lanes. Their rounding errors do not last, because the
// caller derives its own float64 residuals from the coefficients.
#pragma once

#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace dpm {
namespace {

constexpr float kInfinity = __builtin_inff();
constexpr float kLeastCurvature = 1e-12f;  // Duplicate rows have none.

// One problem's arrays, over all rows.
struct DualView {
  const double *lower, *upper, *residuals;
  double* coefficients;
};

struct Peak {
  float value;
  Index position;
};

// The greatest value in a stream of vectors, and its first position.
class RunningMaximum {
 public:
  void add(Vec<float> values, Index position) {
    const auto greater = values > best_;
    best_ = greater ? values : best_;
    where_ = greater ? splat(std::int32_t(position)) : where_;
  }
  Peak peak() const {
    Vec<std::int32_t> lanes;
    for (int lane = 0; lane < kLanes<float>; ++lane) lanes[lane] = lane;
    const float value = reduce_max(best_);
    return {value, reduce_min(best_ < value ? splat(INT32_MAX) : where_ + lanes)};
  }

 private:
  Vec<float> best_ = splat(-kInfinity);
  Vec<std::int32_t> where_ = {};
};

class WorkingSet {
 public:
  WorkingSet(const float* kernel, Index kernel_size, Index capacity)
      : kernel_(kernel),
        kernel_size_(kernel_size),
        capacity_(round_up(capacity, kLanes<float>)),
        cache_(capacity_ * capacity_),
        cached_(capacity_),
        diagonal_(capacity_),
        residuals_(capacity_),
        rise_penalty_(capacity_),
        fall_penalty_(capacity_) {}

  // `rows` must stay unchanged until the next call.
  void assign(const Index* rows, Index size) {
    rows_ = rows;
    size_ = size;
    padded_ = round_up(size, kLanes<float>);
    cache_used_ = 0;
    for (Index w = 0; w < padded_; ++w) {
      cached_[w] = nullptr;
      diagonal_[w] = w < size ? kernel_[rows[w] * (kernel_size_ + 1)] : 0;
    }
  }

  // Improves the coefficients of the working set, and returns the number of steps taken.
  Index optimise(const DualView& dual, double intercept, float tolerance, Index max_steps) {
    for (Index w = 0; w < padded_; ++w) {
      // Less the intercept, the residuals that matter lie near zero, where float32 is finest.
      residuals_[w] = w < size_ ? dual.residuals[rows_[w]] - intercept : 0;
      rise_penalty_[w] = fall_penalty_[w] = kInfinity;
      if (w < size_) set_penalties(dual, w);
    }
    Peak riser = update_residuals(0, diagonal_.data(), diagonal_.data());
    Index steps = 0;
    for (; steps < max_steps && riser.value > -kInfinity; ++steps) {
      if (steps % 256 == 255) check_interrupt();
      const Index i = riser.position;
      const float* row_i = kernel_row(i);
      const Index j = choose_partner(i, row_i, tolerance);
      if (j < 0) break;
      const float step = move_pair(dual, i, j, row_i[j]);
      riser = update_residuals(step, row_i, kernel_row(j));
    }
    return steps;
  }

 private:
  // Row w of the working set's own kernel matrix, gathered on first use.
  const float* kernel_row(Index w) {
    if (cached_[w]) return cached_[w];
    const float* from = kernel_ + rows_[w] * kernel_size_;
    // A set of all rows needs no copies. The next row then serves as padding, which penalties hide.
    if (size_ == kernel_size_ && w * size_ + padded_ <= size_ * size_) return from;
    float* row = cache_.data() + padded_ * cache_used_++;
    for (Index v = 0; v < size_; ++v) row[v] = from[rows_[v]];
    for (Index v = size_; v < padded_; ++v) row[v] = 0;
    return cached_[w] = row;
  }

  // An infinite penalty keeps a row that is at a bound out of the choice, without a branch.
  void set_penalties(const DualView& dual, Index w) {
    const Index row = rows_[w];
    rise_penalty_[w] = dual.coefficients[row] < dual.upper[row] ? 0 : kInfinity;
    fall_penalty_[w] = dual.coefficients[row] > dual.lower[row] ? 0 : kInfinity;
  }

  // Returns -1 if the working set is optimal.
  Index choose_partner(Index i, const float* row_i, float tolerance) const {
    const float residual_i = residuals_[i], diagonal_i = diagonal_[i];
    RunningMaximum gain;
    Vec<float> widest = {};
    for (Index w = 0; w < padded_; w += kLanes<float>) {
      const Vec<float> gap =
          max(residual_i - load(&residuals_[w]) - load(&fall_penalty_[w]), Vec<float>{});
      const Vec<float> curvature = diagonal_i + load(&diagonal_[w]) - 2 * load(row_i + w);
      gain.add(gap * gap / max(curvature, splat(kLeastCurvature)), w);
      widest = max(widest, gap);
    }
    const Peak best = gain.peak();
    return reduce_max(widest) > tolerance && best.value > 0 ? best.position : -1;
  }

  double move_pair(const DualView& dual, Index i, Index j, float kernel_ij) {
    double &rising = dual.coefficients[rows_[i]], &falling = dual.coefficients[rows_[j]];
    const double ceiling = dual.upper[rows_[i]], floor = dual.lower[rows_[j]];
    const double curvature = double(diagonal_[i]) + diagonal_[j] - 2.0 * kernel_ij;
    const double ideal = (residuals_[i] - residuals_[j]) / max<double>(curvature, kLeastCurvature);
    const double step = min(ideal, min(ceiling - rising, falling - floor));
    // A bound is met exactly, so that rows which are no support vectors have exact zeros.
    rising = step == ceiling - rising ? ceiling : min(rising + step, ceiling);
    falling = step == falling - floor ? floor : max(falling - step, floor);
    set_penalties(dual, i);
    set_penalties(dual, j);
    return step;
  }

  // Also finds the next row to rise, while the residuals are in registers.
  Peak update_residuals(float step, const float* row_i, const float* row_j) {
    float* const residuals = residuals_.data();
    const float* const penalty = rise_penalty_.data();
    RunningMaximum riser;
    for (Index w = 0, end = padded_; w < end; w += kLanes<float>) {
      const Vec<float> updated = load(residuals + w) - step * (load(row_i + w) - load(row_j + w));
      store(residuals + w, updated);
      riser.add(updated - load(penalty + w), w);
    }
    return riser.peak();
  }

  const float* kernel_;
  const Index kernel_size_, capacity_;
  const Index* rows_ = nullptr;
  Index size_ = 0, padded_ = 0, cache_used_ = 0;
  Buffer<float> cache_;
  Buffer<const float*> cached_;
  Buffer<float> diagonal_, residuals_, rise_penalty_, fall_penalty_;
};

}  // namespace
}  // namespace dpm
