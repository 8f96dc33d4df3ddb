// Distances come from a blocked matrix product, about a centre m among the rows of Y:
//
//     ‖x − y‖² = ‖x − m‖² + ‖y − m‖² − 2 (x − m)·(y − m).
//
// Each strip of them is compared with the k-th best so far while it is in the cache, and dropped.
// Few pass that test, so the search costs what the product does, and a graph half of that: one
// distance serves both of its rows. Candidates are ordered by (distance, index), so the result does
// not depend on the order in which they come.
#include "kernels/neighbours.h"

#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/product.h"

namespace dpm {
namespace {

constexpr Index kBlock = kIsa == Isa::avx512 ? 384 : 288;  // Its sums and panels fit an L2 cache.
constexpr Index kWidth = kLanes<float>, kPanelWidth = kTileColumns<float>;
constexpr Index kDepth = kTileDepth<float>, kStagedStride = kTileStride<float>;
constexpr Index kSumsStride = kBlock + kWidth;
constexpr Index kRowsInCentre = 64;
constexpr float kInfinity = __builtin_inff();
static_assert(kBlock % kPanelWidth == 0 && kBlock % kTileRows == 0);

// The best candidates so far for each row of X, kept sorted in the result itself.
class Shortlists {
 public:
  explicit Shortlists(const NeighbourProblem& problem)
      : problem_(problem), bounds_(round_up(problem.x.rows, kWidth)) {
    for (Index i = 0; i < bounds_.size(); ++i) bounds_[i] = i < problem.x.rows ? kInfinity : -1;
    for (Index place = 0; place < problem.x.rows * problem.k; ++place) {
      problem.indices[place] = -1;
      problem.squared_distances[place] = kInfinity;
    }
  }

  // For each row, the distance beyond which a candidate has no chance.
  const float* bounds() const { return bounds_.data(); }

  void offer(Index row, Index candidate, float distance) const {
    if (problem_.is_graph && row == candidate) return;
    std::int64_t* const indices = problem_.indices + row * problem_.k;
    float* const distances = problem_.squared_distances + row * problem_.k;
    const auto beats = [&](Index place) {
      return distance < distances[place] ||
             (distance == distances[place] && candidate < indices[place]);
    };
    Index place = problem_.k - 1;
    if (!beats(place)) return;
    for (; place > 0 && beats(place - 1); --place) {
      indices[place] = indices[place - 1];
      distances[place] = distances[place - 1];
    }
    indices[place] = candidate;
    distances[place] = distance;
    bounds_[row] = distances[problem_.k - 1];
  }

 private:
  const NeighbourProblem& problem_;
  const Buffer<float> bounds_;
};

class Search {
 public:
  Search(const NeighbourProblem& problem, int threads)
      : problem_(problem),
        columns_(problem.x.columns),
        centre_(columns_),
        x_norms_(problem.x.rows),
        y_norms_(round_up(problem.y.rows, kPanelWidth)),
        panels_(y_norms_.size() * columns_),
        shortlists_(problem) {
    find_centre();
    parallel_for(y_norms_.size() / kPanelWidth, threads,
                 [&](Index panel, int) { pack_panel(panel * kPanelWidth); });
    parallel_for(divide_up(problem.x.rows, kBlock), threads, [&](Index block, int) {
      const Index top = block * kBlock;
      find_norms(problem.x, top, min(top + kBlock, problem.x.rows), x_norms_);
    });
  }

  // Compares a block of X, from row `top`, with a block of Y, from row `left`.
  void compare(Index top, Index left, float* sums) const {
    const Index height = min(kBlock, problem_.x.rows - top);
    const Index width = min(kBlock, problem_.y.rows - left);
    // Tiles at the edge multiply whatever rows were staged before; those sums are never read.
    alignas(kCacheLineBytes) float staged[kTileRows * kStagedStride] = {};
    for (Index start = 0; start < columns_; start += kDepth) {
      check_interrupt();
      const Index depth = min(kDepth, columns_ - start);
      for (Index i = 0; i < height; i += kTileRows) {
        const Index count = min(kTileRows, height - i);
        stage(problem_.x, top + i, count, start, depth, staged);
        for (Index j = 0; j < width; j += kPanelWidth) {
          prefetch(top + i + kTileRows + j / kPanelWidth, start, depth);
          multiply_tile(staged, panel(left + j, start), depth, sums + i * kSumsStride + j,
                        kSumsStride, start > 0);
        }
        if (start + depth < columns_) continue;
        for (Index row = i; row < i + count; ++row) {
          sift(top + row, left, width, sums + row * kSumsStride, problem_.is_graph && top != left);
        }
      }
    }
  }

 private:
  void find_centre() const {
    centre_.zero();
    const Index count = min(problem_.y.rows, kRowsInCentre);
    for (Index i = 0; i < count; ++i) {
      const float* row = problem_.y.data + i * problem_.y.rows / count * columns_;
      for (Index d = 0; d < columns_; ++d) centre_[d] += row[d] / count;
    }
  }

  void find_norms(Matrix<const float> of, Index first, Index end,
                  const Buffer<float>& norms) const {
    for (Index i = first; i < end; ++i) {
      const float* row = of.data + i * columns_;
      Vec<float> squares = {};
      Index d = 0;
      for (; d + kWidth <= columns_; d += kWidth) {
        const Vec<float> centred = load(row + d) - load(centre_.data() + d);
        squares += centred * centred;
      }
      norms[i] = reduce_sum(squares);
      for (; d < columns_; ++d) norms[i] += (row[d] - centre_[d]) * (row[d] - centre_[d]);
    }
  }

  // Copies a stretch of `count` rows, centred, into the layout that a tile multiplies.
  void stage(Matrix<const float> from, Index first, Index count, Index start, Index depth,
             float* __restrict staged) const {
    const float* centre = centre_.data() + start;
    for (Index i = 0; i < count; ++i) {
      const float* row = from.data + (first + i) * columns_ + start;
      for (Index d = 0; d < depth; ++d) staged[i * kStagedStride + d] = row[d] - centre[d];
    }
  }

  // The tiles of a strip take turns to fetch the rows of the next strip into the cache.
  void prefetch(Index row, Index start, Index depth) const {
    if (row >= problem_.x.rows) return;
    for (Index d = start; d < start + depth; d += kPerCacheLine<float>) {
      __builtin_prefetch(problem_.x.data + row * columns_ + d, 0, 2);
    }
  }

  float* panel(Index first_row, Index start) const {
    return panels_.data() + first_row * columns_ + start * kPanelWidth;
  }

  // Centres and transposes rows of Y. Those that only fill the last panel are infinitely far.
  void pack_panel(Index first) const {
    const Index end = min(first + kPanelWidth, problem_.y.rows);
    find_norms(problem_.y, first, end, y_norms_);
    for (Index j = end; j < first + kPanelWidth; ++j) y_norms_[j] = kInfinity;
    alignas(kCacheLineBytes) float staged[kWidth * kStagedStride] = {};
    for (Index j = 0; j < kPanelWidth; j += kWidth) {
      for (Index start = 0; start < columns_; start += kDepth) {
        const Index depth = min(kDepth, columns_ - start);
        stage(problem_.y, first + j, min(kWidth, end - first - j), start, depth, staged);
        transpose(staged, kStagedStride, kWidth, depth, panel(first, start) + j, kPanelWidth);
      }
    }
  }

  // Turns one row's products into distances, and offers those that have a chance.
  void sift(Index row, Index left, Index width, const float* products, bool both_ways) const {
    const float* bounds = shortlists_.bounds();
    const float norm = x_norms_[row];
    for (Index j = left; j < left + width; j += kWidth, products += kWidth) {
      const Vec<float> distances =
          max(Vec<float>{}, norm + load(y_norms_.data() + j) - 2 * load(products));
      for (unsigned near = at_least_bits(splat(bounds[row]), distances); near; near &= near - 1) {
        const int lane = __builtin_ctz(near);
        shortlists_.offer(row, j + lane, distances[lane]);
      }
      if (!both_ways) continue;
      for (unsigned near = at_least_bits(load(bounds + j), distances); near; near &= near - 1) {
        const int lane = __builtin_ctz(near);
        shortlists_.offer(j + lane, row, distances[lane]);
      }
    }
  }

  const NeighbourProblem& problem_;
  const Index columns_;
  const Buffer<float> centre_, x_norms_, y_norms_, panels_;
  const Shortlists shortlists_;
};

}  // namespace

template <>
void nearest_neighbours<kIsa>(const NeighbourProblem& problem, int threads) {
  const Search search(problem, threads);
  const Index blocks = divide_up(problem.x.rows, kBlock);
  const Buffer<float> scratch(worker_count(blocks, threads) * kBlock * kSumsStride);
  const auto compare = [&](Index top, Index left, int worker) {
    search.compare(top * kBlock, left * kBlock, scratch.data() + worker * kBlock * kSumsStride);
  };
  if (!problem.is_graph) {
    parallel_for(blocks, threads, [&](Index top, int worker) {
      for (Index left = 0; left * kBlock < problem.y.rows; ++left) compare(top, left, worker);
    });
    return;
  }
  // A round robin: in round r, block a meets block r − a. No two tasks then share a shortlist.
  for (Index round = 0; round < blocks; ++round) {
    parallel_for(blocks, threads, [&](Index top, int worker) {
      const Index left = (round + blocks - top) % blocks;
      if (top <= left) compare(top, left, worker);
    });
  }
}

}  // namespace dpm
