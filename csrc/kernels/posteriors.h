// From the joint log densities l_k of a sample, with their largest l*:
//
//     γ_k = exp(l_k − l*) / Σ_j exp(l_j − l*),      log p(x) = l* + log Σ_j exp(l_j − l*)
//
// Of 256 posteriors about ten matter, so only vectors that hold one of those are exponentiated.
#pragma once

#include "kernels/densities.h"

namespace dpm {
namespace {

// The posteriors of one batch of samples at a time.
template <class T>
class Posteriors {
 public:
  // Those more than `margin` below a sample's largest, in logarithm, count as zero.
  Posteriors(const Mixture<T>& mixture, const Densities<T>& densities, T margin)
      : densities_(densities),
        components_(mixture.means.rows),
        is_soft_(mixture.variances),
        margin_(margin),
        values_(densities.rows() * kBatch),
        members_(components_),
        occupied_(components_ * kVectors) {}

  // Returns the log-likelihood of the samples: zero for k-means, NaN if one is not finite.
  double compute(const T* samples, Index count) {
    densities_.evaluate(samples, count, values_.data());
    find_peaks();
    for (Index i = 0; i < kBatch; ++i) {
      if (i < count && !__builtin_isfinite(peaks_[i])) return __builtin_nan("");
      bars_[i] = i < count ? peaks_[i] - margin_ : T(__builtin_nan(""));
      totals_[i] = 0;
    }
    exponentiate(select());
    if (is_soft_) return normalise(count);
    break_ties();
    return 0;
  }

  // Bit i is set if component k has a share in sample i. Only then is `of` meaningful.
  std::uint64_t members(Index k) const { return members_[k]; }
  T of(Index k, Index i) const { return values_[k * kBatch + i] * scales_[i]; }

 private:
  static constexpr Index kVectors = kBatch / kLanes<T>;

  void find_peaks() {
    constexpr Index kInStep = 4;
    for (Index i = 0; i < kBatch; i += kInStep * kLanes<T>) {
      Vec<T> peaks[kInStep];
      for (Vec<T>& peak : peaks) peak = splat<T>(-__builtin_inf());
      for (Index k = 0; k < components_; ++k) {
#pragma GCC unroll 4
        for (Index v = 0; v < kInStep; ++v) {
          peaks[v] = max(load(&values_[k * kBatch + i + v * kLanes<T>]), peaks[v]);
        }
      }
      std::memcpy(peaks_ + i, peaks, sizeof peaks);
    }
  }

  // Finds each component's members, and lists the vectors that hold any. Returns their number.
  Index select() {
    const T* const values = values_.data();
    Index* const occupied = occupied_.data();
    Index size = 0;
    for (Index k = 0, components = components_; k < components; ++k) {
      std::uint64_t members = 0;
#pragma GCC unroll 8
      for (Index i = 0; i < kBatch; i += kLanes<T>) {
        const std::uint64_t bits = at_least_bits(load(values + k * kBatch + i), load(bars_ + i));
        members |= bits << i;
        occupied[size] = k * kBatch + i;
        size += bits != 0;
      }
      members_[k] = members;
    }
    return size;
  }

  void exponentiate(Index size) {
    T* const values = values_.data();
    for (const Index *at = occupied_.data(), *end = at + size; at < end; ++at) {
      const Index i = *at & (kBatch - 1);
      const Vec<T> density = load(values + *at);
      const Vec<T> relative = exp_nonpositive<T>(density - load(peaks_ + i));
      const Vec<T> kept = density >= load(bars_ + i) ? relative : Vec<T>{};
      store(values + *at, kept);
      store(totals_ + i, load(totals_ + i) + kept);
    }
  }

  double normalise(Index count) {
    for (Index i = 0; i < count; ++i) scales_[i] = 1 / totals_[i];
    // Each total lies between 1 and K, so a product of sixteen stays finite.
    double log_likelihood = 0;
    for (Index first = 0; first < count; first += 16) {
      double evidence = 1;
      for (Index i = first; i < min(first + 16, count); ++i) {
        log_likelihood += peaks_[i];
        evidence *= totals_[i];
      }
      log_likelihood += __builtin_log(evidence);
    }
    return log_likelihood;
  }

  // Of equally near means, the first takes the whole sample.
  void break_ties() {
    std::uint64_t taken = 0;
    for (Index k = 0; k < components_; ++k) {
      members_[k] &= ~taken;
      taken |= members_[k];
    }
    for (T& scale : scales_) scale = 1;
  }

  const Densities<T>& densities_;
  const Index components_;
  const bool is_soft_;
  const T margin_;
  const Buffer<T> values_;
  const Buffer<std::uint64_t> members_;
  const Buffer<Index> occupied_;
  alignas(kCacheLineBytes) T peaks_[kBatch], bars_[kBatch], totals_[kBatch], scales_[kBatch];
};

}  // namespace
}  // namespace dpm
