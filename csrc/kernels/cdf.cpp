#include "kernels/cdf.h"

#include <math.h>

#include "kernels/cdf_lookup.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/product.h"

namespace dpm {
namespace {

constexpr Index kLine = kPerCacheLine<double>;

// A block of rows, stored column by column so that each class reads and writes in sequence.
struct Block {
  Index first_row, rows, stride;
  double* data;

  double* column(Index k) const { return data + k * stride; }

  // The columns are too many streams for the processor to foresee.
  void prefetch_ahead(Index row, Index columns) const {
    if (row + 2 * kLine >= rows) return;
    for (Index k = 0; k < columns; ++k) __builtin_prefetch(column(k) + row + 2 * kLine, 0, 2);
  }
};

template <class Body>
void for_each_block(Matrix<const double> scores, int threads, Body body) {
  const Index tasks = divide_up(scores.rows, kRowsPerTask);
  // The extra cache line keeps the columns from competing for the same cache sets.
  const Index stride = round_up(min(scores.rows, kRowsPerTask), 2 * kLine) + kLine;
  const Buffer<double> scratch(worker_count(tasks, threads) * scores.columns * stride);
  parallel_for(tasks, threads, [&](Index task, int worker) {
    const Index first = task * kRowsPerTask, rows = min(kRowsPerTask, scores.rows - first);
    const Block block{first, rows, stride, &scratch[worker * scores.columns * stride]};
    for (Index top = 0; top < rows; top += kLine) {
      const double* row = scores.data + (first + top) * scores.columns;
      if (top + 2 * kLine <= rows) prefetch(row + kLine * scores.columns, kLine * scores.columns);
      block.prefetch_ahead(top, scores.columns);
      transpose(row, scores.columns, min(kLine, rows - top), scores.columns, block.data + top,
                stride);
    }
    body(block);
  });
}

}  // namespace

// log P(k) = log P(K+1) + log F_P[k] − log F_N[k], so the product is formed once for each row.
template <>
void cdf_log_probabilities<kIsa>(const CdfTables& tables, Matrix<const double> scores, double* out,
                                 int threads) {
  const Index classes = scores.columns;
  const Buffer<double> log_of(tables.scores.columns + 3);
  for (Index i = 1; i < log_of.size(); ++i) log_of[i] = log(static_cast<double>(i));

  const Lookup lookup(tables, scores.rows);
  for_each_block(scores, threads, [&](const Block& block) {
    alignas(kCacheLineBytes) double log_unknown[kRowsPerTask] = {};
    alignas(kCacheLineBytes) std::int32_t a[kRowsPerTask], b[kRowsPerTask];
    for (Index k = 0; k < classes; ++k) {
      double* __restrict column = block.column(k);
      const double log_p = log_of[lookup.positives(k) + 2], log_n = log_of[lookup.negatives(k) + 2];
      lookup.count(k, column, block.rows, a, b);
      for (Index i = 0; i < block.rows; ++i) {
        const double log_fn = log_of[b[i] + 1] - log_n;
        column[i] = log_of[a[i] + 1] - log_p - log_fn;
        log_unknown[i] += log_fn;
      }
    }
    for (Index top = 0; top < block.rows; top += kLine) {
      const Index count = min(kLine, block.rows - top);
      double* row = out + (block.first_row + top) * (classes + 1);
      block.prefetch_ahead(top, classes);
      transpose(block.data + top, block.stride, classes, count, row, classes + 1);
      for (Index i = top; i < top + count; ++i, row += classes + 1) {
        for (Index k = 0; k < classes; ++k) row[k] += log_unknown[i];
        row[classes] = log_unknown[i];
      }
    }
  });
}

// The decision compares cross-multiplied integers, so that no rounding can break a tie.
template <>
void cdf_decide<kIsa>(const CdfTables& tables, Matrix<const double> scores, Rule rule,
                      bool* rejected, double* log_ratio, int threads) {
  const bool paper = rule == Rule::paper;
  const Lookup lookup(tables, scores.rows);
  for_each_block(scores, threads, [&](const Block& block) {
    double largest[kRowsPerTask] = {};
    alignas(kCacheLineBytes) std::int32_t a[kRowsPerTask], b[kRowsPerTask];
    bool* decisions = rejected + block.first_row;
    for (Index i = 0; i < block.rows; ++i) decisions[i] = true;
    for (Index k = 0; k < scores.columns; ++k) {
      const std::int64_t p = paper ? lookup.positives(k) + 2 : 1;
      const std::int64_t n = paper ? lookup.negatives(k) + 2 : 1;
      lookup.count(k, block.column(k), block.rows, a, b);
      for (Index i = 0; i < block.rows; ++i) {
        const std::int64_t known = a[i] * n + n, unknown = b[i] * p + p;
        decisions[i] &= paper ? unknown > known : unknown >= known;
        largest[i] = max(static_cast<double>(known) / static_cast<double>(unknown), largest[i]);
      }
    }
    for (Index i = 0; i < block.rows; ++i) log_ratio[block.first_row + i] = log(largest[i]);
  });
}

}  // namespace dpm
