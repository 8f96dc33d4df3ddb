// The counts a and b of cdf.h, for many queries against one class's table at a time.
//
// A score s has the float key (s − lowest) · scale, and the key's whole part names a bucket. Keys
// never fall as scores rise, so a query's place is in its own bucket, and where its key differs
// from its neighbours' that place is exact. Only equal keys are settled on the scores themselves.
#pragma once

#include "kernels/cdf.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace dpm {
namespace {

// One class's table stays in the cache while this many rows are looked up in it.
constexpr Index kRowsPerTask = 4096;

// A binary search waits for each load before it can choose the next. This many go in step, so
// that the processor always has loads to overlap.
constexpr Index kSearches = 8;

// A search ends by comparing its query with this many keys at once. Most buckets hold no more.
constexpr Index kWindow = 16;

inline Index count_at_most(const float* window, float query) {
  unsigned bits = 0;
  for (Index i = 0; i < kWindow; i += kLanes<float>) {
    bits |= at_least_bits(splat(query), load(window + i)) << i;
  }
  return __builtin_ctz(~bits);
}

// The first position in [low, high) whose value fails `is_before`, or else `high`.
template <class Test>
Index bisect(const double* values, Index low, Index high, Test is_before) {
  while (low < high) {
    const Index middle = (low + high) / 2;
    is_before(values[middle]) ? low = middle + 1 : high = middle;
  }
  return low;
}

// In order, the lines arrive several times faster than they would at the searches' bidding.
template <class T>
void prefetch(const T* values, Index count) {
  for (Index i = 0; i < count; i += kPerCacheLine<T>) __builtin_prefetch(values + i, 0, 2);
}

struct Table {
  const double* values;
  Index size, negatives;
  double lowest, scale;
  float last_bucket;
  const float* keys;              // Between NaNs: one before, and a window of them after.
  const std::int32_t* starts;     // How many values lie in earlier buckets.
  const std::int32_t* positives;  // How many of the first i values are the class's own.

  float key(double value) const { return static_cast<float>((value - lowest) * scale); }
  std::int32_t bucket(float key) const {
    return static_cast<std::int32_t>(min(max(key, 0.0f), last_bucket));  // NaN becomes zero.
  }

  // On entry `a` holds the buckets of the kSearches `queries`, which are the keys of the `scores`.
  void count(const double* scores, const float* queries, std::int32_t* a, std::int32_t* b) const {
    // Searching past a bucket does no harm, and one common span is a well predicted branch.
    Index span = 0, places[kSearches];
#pragma GCC unroll 8
    for (Index i = 0; i < kSearches; ++i) {
      places[i] = starts[a[i]];
      span = max(span, starts[a[i] + 1] - places[i]);
    }
    if (span > kWindow) narrow(queries, span, places);
#pragma GCC unroll 8
    for (Index i = 0; i < kSearches; ++i) {
      const Index place = places[i] + count_at_most(keys + places[i], queries[i]);
      a[i] = positives[place];
      b[i] = negatives - (place - positives[place]);
      if (keys[place - 1] == queries[i]) settle_tie(scores[i], place, a[i], b[i]);
    }
  }

  // Bisects the `span` keys from each place on, until a window holds what is left.
  void narrow(const float* queries, Index span, Index* places) const {
    for (Index i = 0; i < kSearches; ++i) places[i] = min(places[i], size - span);
    for (; span > kWindow; span -= span / 2) {
#pragma GCC unroll 8
      for (Index i = 0; i < kSearches; ++i) {
        places[i] += span / 2 & -Index{keys[places[i] + span / 2] <= queries[i]};
      }
    }
  }

  // `place` counts the keys that are at most the score's, of which the last is equal to it.
  [[gnu::noinline]] void settle_tie(double score, Index place, std::int32_t& a,
                                    std::int32_t& b) const {
    const Index start = starts[bucket(key(score))];
    if (values[place - 1] > score) {
      place = bisect(values, start, place, [=](double value) { return value <= score; });
    }
    const Index below = bisect(values, start, place, [=](double value) { return value < score; });
    a = positives[place];
    b = negatives - (below - positives[below]);
  }
};

class Lookup {
 public:
  // A few queries would not repay the cutting, and get a single bucket.
  Lookup(const CdfTables& tables, Index n_queries)
      : size_(tables.scores.columns),
        buckets_(max<Index>(1, min(min(size_ / 2, n_queries / 8), kMostBuckets))),
        keys_(tables.scores.rows * (1 + size_ + kWindow)),
        starts_(tables.scores.rows * (buckets_ + 1)),
        positives_(tables.scores.rows * (size_ + 1)),
        tables_(tables.scores.rows) {
    starts_.zero();
    for (Index k = 0; k < tables.scores.rows; ++k) {
      prepare(k, tables.scores.data + k * size_, tables.is_own + k * size_);
    }
  }

  Index positives(Index k) const { return size_ - negatives(k); }
  Index negatives(Index k) const { return tables_[k].negatives; }

  // Fills a and b for class k's `scores`. All three are padded to a multiple of kSearches.
  void count(Index k, const double* scores, Index rows, std::int32_t* a, std::int32_t* b) const {
    const Table table = tables_[k];
    if (2 * rows >= size_) {
      prefetch(table.starts, buckets_);
      prefetch(table.keys, size_);
      prefetch(table.positives, size_);
    }
    const Index padded = round_up(rows, kSearches);
    float queries[kRowsPerTask];
    for (Index i = 0; i < padded; ++i) {
      queries[i] = table.key(scores[i]);
      a[i] = table.bucket(queries[i]);
    }
    for (Index i = 0; i < padded; i += kSearches)
      table.count(scores + i, queries + i, a + i, b + i);
    check_interrupt();
  }

 private:
  static constexpr Index kMostBuckets = 1 << 20;  // A float can name them all.

  void prepare(Index k, const double* values, const std::uint8_t* is_own) {
    float* keys = &keys_[k * (1 + size_ + kWindow) + 1];
    std::int32_t* starts = &starts_[k * (buckets_ + 1)];
    std::int32_t* positives = &positives_[k * (size_ + 1)];
    const auto size = static_cast<std::int32_t>(size_);
    std::int32_t own = positives[0] = 0;
    for (Index i = 0; i < size; ++i) positives[i + 1] = own += is_own[i] != 0;

    double scale = buckets_ / (values[size - 1] - values[0]);
    if (!(scale > 0 && __builtin_isfinite(scale))) scale = 1;
    const Table table{values,          size, size - own, values[0], scale,
                      buckets_ - 1.0f, keys, starts,     positives};
    tables_[k] = table;
    keys[-1] = __builtin_nanf("");
    for (Index i = 0; i < size; ++i) keys[i] = table.key(values[i]);
    for (Index i = 0; i < kWindow; ++i) keys[size + i] = keys[-1];
    if (buckets_ == 1) {
      starts[1] = size;
      return;
    }
    for (Index i = 0; i < size; ++i) ++starts[table.bucket(keys[i]) + 1];
    for (Index b = 0; b < buckets_; ++b) starts[b + 1] += starts[b];
  }

  Index size_, buckets_;
  Buffer<float> keys_;
  Buffer<std::int32_t> starts_, positives_;
  Buffer<Table> tables_;
};

}  // namespace
}  // namespace dpm
