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

// This many queries take each step together: few enough to leave the L1 cache to the table.
constexpr Index kStretch = 512;

// A search ends by comparing its query with this many keys at once. Most buckets hold no more.
constexpr Index kWindow = max<Index>(8, kLanes<float>);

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
// Unless it is inlined early, GCC drops a call that only prefetches, as having no effect.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* values, Index count) {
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

  // Fills a and b for up to kStretch scores. A query's loads wait on one another, so each step is a
  // short loop of its own, in which the processor overlaps the loads of many queries.
  [[gnu::noinline]] void count(const double* scores, Index rows, std::int32_t* a,
                               std::int32_t* b) const {
    float queries[kStretch];
    std::int32_t* const places = b;  // Until the last step.
    for (Index i = 0; i < rows; ++i) {
      queries[i] = key(scores[i]);
      places[i] = bucket(queries[i]);
    }
#pragma GCC unroll 8
    for (Index i = 0; i < rows; ++i) places[i] = starts[places[i]];

    // The few queries that pass a whole window, or meet an equal key, are set aside.
    std::int32_t unsettled[kStretch];
    Index n_unsettled = 0;
#pragma GCC unroll 4
    for (Index i = 0; i < rows; ++i) {
      const Index passed = count_at_most(keys + places[i], queries[i]), place = places[i] + passed;
      places[i] = place;
      if (__builtin_expect(passed == kWindow || keys[place - 1] >= queries[i], false)) {
        unsettled[n_unsettled++] = i;
      }
    }
    search_buckets(unsettled, n_unsettled, queries, places);

#pragma GCC unroll 8
    for (Index i = 0; i < rows; ++i) a[i] = positives[places[i]];
    for (Index i = 0; i < rows; ++i) b[i] = std::int32_t(negatives) - (places[i] - a[i]);
    for (Index u = 0; u < n_unsettled; ++u) {
      const Index i = unsettled[u], place = a[i] + (negatives - b[i]);
      if (keys[place - 1] == queries[i]) settle_tie(scores[i], place, a[i], b[i]);
    }
  }

  // Brings the table's share that goes with queries [first, end) of `rows` into the cache.
  [[gnu::always_inline]] void prefetch_share(Index first, Index end, Index rows) const {
    const Index buckets = last_bucket + 1, count = end - first;
    prefetch(starts + buckets * first / rows, buckets * count / rows);
    prefetch(keys + size * first / rows, size * count / rows);
    prefetch(positives + size * first / rows, size * count / rows);
  }

  // Finds the places of the `count` queries that `rows` names, however full their buckets are.
  void search_buckets(const std::int32_t* rows, Index count, const float* queries,
                      std::int32_t* places) const {
    // Searching past a bucket does no harm, so all can bisect one common span in step.
    std::int32_t span = 0, from[kStretch];
    float sought[kStretch];
    for (Index u = 0; u < count; ++u) {
      sought[u] = queries[rows[u]];
      const std::int32_t* start = starts + bucket(sought[u]);
      from[u] = start[0];
      span = max(span, start[1] - start[0]);
    }
    for (Index u = 0; u < count; ++u) from[u] = min<std::int32_t>(from[u], size - span);
    for (; span > kWindow; span -= span / 2) {
      for (Index u = 0; u < count; ++u) {
        from[u] += span / 2 & -std::int32_t{keys[from[u] + span / 2] <= sought[u]};
      }
    }
    for (Index u = 0; u < count; ++u) {
      places[rows[u]] = from[u] + count_at_most(keys + from[u], sought[u]);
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
        buckets_(max<Index>(1, min(min(size_ * 8 / kWindow, n_queries / 8), kMostBuckets))),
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

  // Fills a and b for class k's `scores`. Meanwhile the next class's table arrives in the cache.
  void count(Index k, const double* scores, Index rows, std::int32_t* a, std::int32_t* b) const {
    const Table table = tables_[k];
    const bool repays_prefetch = 2 * rows >= size_ && k + 1 < tables_.size();
    for (Index first = 0; first < rows; first += kStretch) {
      const Index end = min(first + kStretch, rows);
      if (repays_prefetch) tables_[k + 1].prefetch_share(first, end, rows);
      table.count(scores + first, end - first, a + first, b + first);
    }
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
