// Most rows never become support vectors, so the solver works in rounds. Each round picks a working
// set (the free coefficients, and the rows nearest to breaking the optimality conditions),
// optimises it in the cache, and then brings all residuals up to date in one pass over the changed
// rows. Problems that advance together share the working set and that pass.
#include "kernels/smo.h"

#include "kernels/row_sums.h"
#include "kernels/smo_working_set.h"

namespace dpm {
namespace {

constexpr Index kAllAtOnce = 2048;    // So few rows all go into one working set.
constexpr Index kMostFree = 2048;     // Free rows that a working set keeps.
constexpr Index kFewestFresh = 64;    // Other rows that it takes in, from each direction.
constexpr Index kStepsPerRow = 64;    // A round's limit, for each row of its working set.
constexpr double kGapReduction = .1;  // More is wasted while the working set is still changing.

// Marks the `count` rows of highest finite score, which a heap with the lowest on top collects.
void mark_highest(const Buffer<float>& scores, Index count, const Buffer<bool>& marked) {
  struct Entry {
    float score;
    Index row;
  };
  const Buffer<Entry> heap(count);
  for (Index at = 0; at < count; ++at) heap[at] = {-kInfinity, -1};
  for (Index row = 0; row < scores.size(); ++row) {
    if (!(scores[row] > heap[0].score) || marked[row]) continue;
    Index at = 0;
    for (Index child; (child = 2 * at + 1) < count; at = child) {
      child += child + 1 < count && heap[child + 1].score < heap[child].score;
      if (heap[child].score >= scores[row]) break;
      heap[at] = heap[child];
    }
    heap[at] = {scores[row], row};
  }
  for (Index at = 0; at < count; ++at) {
    if (heap[at].row >= 0) marked[heap[at].row] = true;
  }
}

// How far one problem is from its optimum.
struct Status {
  Index riser, faller;  // The pair that breaks the conditions most.
  double gap, intercept;
  Index steps;
  bool active;
};

class Solver {
 public:
  explicit Solver(const SvmDuals& duals)
      : duals_(duals),
        n_(duals.size),
        capacity_(min(n_, 2 * kMostFree + 2 * duals.count)),
        working_set_(duals.kernel, n_, capacity_),
        status_(duals.count),
        rise_scores_(n_),
        fall_scores_(n_),
        marked_(n_),
        rows_(n_),
        participants_(n_),
        settled_(duals.count * n_) {}

  bool solve() {
    for (Index at = 0; at < duals_.count * n_; ++at) {
      duals_.coefficients[at] = settled_[at] = 0;
      duals_.residuals[at] = duals_.targets[at];
    }
    find_participants();
    const bool first_converged = advance(0, 1);
    for (Index p = 1; p < duals_.count; ++p) start_from_first(p);
    update_residuals(1, duals_.count);
    return advance(1, duals_.count) && first_converged;
  }

 private:
  DualView view(Index p) const {
    return {duals_.lower + p * n_, duals_.upper + p * n_, duals_.residuals + p * n_,
            duals_.coefficients + p * n_};
  }

  // Lists the marked rows in ascending order, and returns their number.
  Index list_marked(const Buffer<Index>& list) const {
    Index size = 0;
    for (Index t = 0; t < n_; ++t) {
      list[size] = t;
      size += marked_[t];
    }
    return size;
  }

  void find_participants() {
    marked_.zero();
    for (Index p = 0; p < duals_.count; ++p) {
      const DualView dual = view(p);
      for (Index t = 0; t < n_; ++t) marked_[t] |= dual.lower[t] < dual.upper[t];
    }
    participant_count_ = list_marked(participants_);
  }

  // Clips the first solution to problem p's bounds, and shrinks the heavier sign until Σ a = 0.
  void start_from_first(Index p) {
    const DualView dual = view(p);
    double positive = 0, negative = 0;
    for (Index t = 0; t < n_; ++t) {
      const double a = max(dual.lower[t], min(duals_.coefficients[t], dual.upper[t]));
      dual.coefficients[t] = a;
      positive += max(a, 0.0);
      negative -= min(a, 0.0);
    }
    const double balanced = min(positive, negative);
    for (Index t = 0; t < n_; ++t) {
      double& a = dual.coefficients[t];
      if (a != 0) a *= balanced / (a > 0 ? positive : negative);
    }
  }

  // Takes problems [first, last) to their optima.
  bool advance(Index first, Index last) {
    for (Index p = first; p < last; ++p) status_[p] = {0, 0, 0, 0, 0, true};
    while (true) {
      check_interrupt();
      bool any_active = false, converged = true;
      for (Index p = first; p < last; ++p) {
        if (status_[p].active) assess(p);
        any_active |= status_[p].active;
        converged &= status_[p].gap <= duals_.tolerance;
      }
      if (!any_active) return converged;

      const Index size = choose_rows(first, last);
      working_set_.assign(rows_.data(), size);
      for (Index p = first; p < last; ++p) {
        Status& status = status_[p];
        if (!status.active) continue;
        // Aiming below the tolerance leaves room for the working set's rounding errors.
        const double reduction = participant_count_ <= kAllAtOnce ? 0 : kGapReduction;
        const double aim = max(0.9 * duals_.tolerance, reduction * status.gap);
        const Index limit = min(kStepsPerRow * size, duals_.max_steps - status.steps);
        const Index steps = working_set_.optimise(view(p), status.intercept, aim, limit);
        status.steps += steps;
        status.active = steps > 0;  // Otherwise float32 can take it no further.
      }
      update_residuals(first, last);
    }
  }

  void assess(Index p) {
    const DualView dual = view(p);
    Status& status = status_[p];
    double highest = -kInfinity, lowest = kInfinity, free_sum = 0;
    Index free_count = 0;
    for (Index at = 0; at < participant_count_; ++at) {
      const Index t = participants_[at];
      const double a = dual.coefficients[t], r = dual.residuals[t];
      const bool can_rise = a<dual.upper[t], can_fall = a> dual.lower[t];
      if (can_rise & (r > highest)) highest = r, status.riser = t;
      if (can_fall & (r < lowest)) lowest = r, status.faller = t;
      if (can_rise & can_fall) free_sum += r, ++free_count;
    }
    status.gap = highest - lowest;
    status.intercept = free_count ? free_sum / free_count : (highest + lowest) / 2;
    status.active = status.gap > duals_.tolerance && status.steps < duals_.max_steps;
  }

  // Fills rows_ with the next working set, in ascending order, and returns its size.
  Index choose_rows(Index first, Index last) {
    marked_.zero();
    for (Index t = 0; t < n_; ++t) rise_scores_[t] = fall_scores_[t] = -kInfinity;
    for (Index p = first; p < last; ++p) {
      if (status_[p].active) score_rows(view(p), status_[p].intercept);
    }
    Index free_count = 0;
    for (Index t = 0; t < n_; ++t) free_count += marked_[t];
    if (free_count > kMostFree) marked_.zero();

    Index fresh = free_count > kMostFree ? kMostFree : max(kFewestFresh, free_count / 2);
    if (participant_count_ <= kAllAtOnce) fresh = participant_count_;
    mark_highest(rise_scores_, fresh, marked_);
    mark_highest(fall_scores_, fresh, marked_);
    for (Index p = first; p < last; ++p) {
      if (status_[p].active) marked_[status_[p].riser] = marked_[status_[p].faller] = true;
    }
    return list_marked(rows_);
  }

  // Scores each row by how far it breaks the conditions in either direction; marks the free rows.
  void score_rows(const DualView dual, double intercept) {
    float* __restrict rise = rise_scores_.data();
    float* __restrict fall = fall_scores_.data();
    bool* __restrict is_free = marked_.data();
    for (Index t = 0, n = n_; t < n; ++t) {
      const double a = dual.coefficients[t];
      const bool can_rise = a<dual.upper[t], can_fall = a> dual.lower[t];
      const float excess = dual.residuals[t] - intercept;
      rise[t] = max(rise[t], excess - (can_rise ? 0 : kInfinity));
      fall[t] = max(fall[t], -excess - (can_fall ? 0 : kInfinity));
      is_free[t] |= can_rise & can_fall;
    }
  }

  // r −= K Δa for problems [first, last), where Δa is all change since the last call.
  void update_residuals(Index first, Index last) {
    const Index count = last - first;
    const double* coefficients = duals_.coefficients + first * n_;
    double* settled = settled_.data() + first * n_;
    marked_.zero();
    for (Index p = 0; p < count; ++p) {
      bool* __restrict changed = marked_.data();
      for (Index t = 0, n = n_; t < n; ++t) {
        changed[t] |= coefficients[p * n + t] != settled[p * n + t];
      }
    }
    const Index size = list_marked(rows_);
    const Buffer<const float*> rows(size);
    const Buffer<double> weights(count * size);
    for (Index w = 0; w < size; ++w) {
      rows[w] = duals_.kernel + rows_[w] * n_;
      for (Index p = 0; p < count; ++p) {
        const Index at = p * n_ + rows_[w];
        weights[p * size + w] = settled[at] - coefficients[at];
        settled[at] = coefficients[at];
      }
    }
    add_row_sums<kIsa>(rows.data(), {weights.data(), count, size},
                       {duals_.residuals + first * n_, count, n_});
  }

  const SvmDuals& duals_;
  const Index n_, capacity_;
  WorkingSet working_set_;
  Buffer<Status> status_;
  Buffer<float> rise_scores_, fall_scores_;
  Buffer<bool> marked_;
  Buffer<Index> rows_;
  Buffer<Index> participants_;  // The rows that take part in any problem.
  Index participant_count_ = 0;
  Buffer<double> settled_;  // The coefficients that the residuals belong to.
};

}  // namespace

template <>
bool solve_svm_duals<kIsa>(const SvmDuals& duals) {
  return Solver(duals).solve();
}

}  // namespace dpm
