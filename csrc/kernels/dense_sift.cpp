// With bin size b, the image is blurred by σ = b / 6, and each pixel's gradient becomes a histogram
// h(x, y). The cell centred on (u, v) is
//
//     c(u, v) = Σ_xy h(x, y) Λ(x − u) Λ(y − v),      Λ(d) = max(0, b − |d|) / b².
//
// SIFT's Gaussian window is taken as flat over each cell, at its mean there. Cells then belong to
// no descriptor in particular: they are pooled once, and a descriptor is a weighted copy of
// sixteen.
#include "kernels/dense_sift.h"

#include "kernels/sift.h"
#include "runtime/parallel.h"

namespace dpm {
namespace {

constexpr double kBinSizePerSigma = 6;
constexpr Index kNeighbours = 16;  // Described together: few enough to stay in the L1 cache.

Index greatest_common_divisor(Index a, Index b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

// Where the descriptors and the cells of one bin size lie.
struct Grid {
  Grid(const DenseSiftProblem& problem, Index size_index)
      : step(problem.step),
        bin(problem.bin_sizes[size_index]),
        pitch(greatest_common_divisor(step, bin)),
        rows(descriptors_along(problem.image.rows)),
        columns(descriptors_along(problem.image.columns)) {}

  Index descriptors_along(Index pixels) const {
    const Index room = pixels - 1 - (kCells - 1) * bin;
    return room < 0 ? 0 : room / step + 1;
  }
  Index cells_along(Index descriptors) const {
    return ((descriptors - 1) * step + (kCells - 1) * bin) / pitch + 1;
  }

  const Index step, bin;
  const Index pitch;  // Every cell of every descriptor is centred on a multiple of this.
  const Index rows, columns;
};

// The pooled cells c(u, v) at every multiple of the grid's pitch.
class Cells {
 public:
  Cells(const Plane& image, const Grid& grid)
      : grid_(grid),
        rows_(grid.cells_along(grid.rows)),
        columns_(grid.cells_along(grid.columns)),
        values_(rows_ * columns_ * kDirections) {
    for (Index d = 0; d < grid.bin; ++d) triangle_[d] = float(grid.bin - d) / (grid.bin * grid.bin);
    pool(image);
  }

  const float* at(Index row, Index column) const {
    return &values_[(row * columns_ + column) * kDirections];
  }

 private:
  // Only the rows of histograms under the triangle are kept, in a ring that stays in cache.
  void pool(const Plane& image) {
    const Index reach = grid_.bin - 1, ring_rows = 2 * reach + 1;
    const Index length = round_up(image.columns, kWidth) * kDirections;
    const Buffer<float> ring(ring_rows * length), padded(length + 2 * reach * kDirections);
    const auto histograms = [&](Index y) { return &ring[y % ring_rows * length]; };
    float* const line = &padded[reach * kDirections];
    Gradients gradients(image.columns);

    for (Index row = 0, y = 0; row < rows_; ++row) {
      check_interrupt();
      const Index centre = row * grid_.pitch;
      for (; y <= centre + reach && y < image.rows; ++y) {
        gradients.measure(image.nearest_row(y - 1), image.row(y), image.nearest_row(y + 1));
        gradients.spread(histograms(y));
      }
      const float* window[2 * kMaxBinSize];
      for (Index d = -reach; d <= reach; ++d) {
        window[reach + d] = histograms(clamp(centre + d, image.rows));
      }
      pool_down(window + reach, length, line);
      repeat_ends(line, image.columns, reach);
      pool_across(line, &values_[row * columns_ * kDirections]);
    }
  }

  void pool_down(const float* const* window, Index length, float* line) const {
    constexpr Index kVectors = 4;
    for (Index x = 0; x < length; x += kVectors * kWidth) {
      Floats sums[kVectors];
      for (Index v = 0; v < kVectors; ++v)
        sums[v] = triangle_[0] * load(window[0] + x + v * kWidth);
      for (Index d = 1; d < grid_.bin; ++d) {
        const float *above = window[-d] + x, *below = window[d] + x;
        for (Index v = 0; v < kVectors; ++v) {
          sums[v] += triangle_[d] * (load(above + v * kWidth) + load(below + v * kWidth));
        }
      }
      for (Index v = 0; v < kVectors; ++v) store(line + x + v * kWidth, sums[v]);
    }
  }

  static void repeat_ends(float* line, Index pixels, Index reach) {
    float* const last = line + (pixels - 1) * kDirections;
    for (Index d = 1; d <= reach; ++d) {
      std::memcpy(line - d * kDirections, line, kDirections * sizeof(float));
      std::memcpy(last + d * kDirections, last, kDirections * sizeof(float));
    }
  }

  void pool_across(const float* line, float* out) const {
    for (Index column = 0; column < columns_; ++column) {
      const float* centre = line + column * grid_.pitch * kDirections;
      for (Index k = 0; k < kDirections; k += kPartWidth) {
        CellPart sum = triangle_[0] * load_part(centre + k);
        for (Index d = 1; d < grid_.bin; ++d) {
          const Index offset = d * kDirections;
          sum += triangle_[d] * (load_part(centre + k - offset) + load_part(centre + k + offset));
        }
        store_part(out + column * kDirections + k, sum);
      }
    }
  }

  const Grid& grid_;
  const Index rows_, columns_;
  const Buffer<float> values_;
  float triangle_[kMaxBinSize];
};

// The window's mean over each of the four cells along one side. They sum to one, which makes the
// sum of a raw descriptor the patch's mean gradient length.
void find_window_weights(Index bin, float* weights) {
  float total = 0;
  for (Index cell = 0; cell < kCells; ++cell) {
    weights[cell] = 0;
    for (Index d = 1 - bin; d < bin; ++d) {
      const double z = (cell - 0.5 * (kCells - 1) + double(d) / bin) / kWindowSigma;
      weights[cell] += exp(-0.5 * z * z);
    }
    total += weights[cell];
  }
  for (Index cell = 0; cell < kCells; ++cell) weights[cell] /= total;
}

// The raw descriptors of `count` neighbours in one row of the grid, from column `first` on.
void copy_cells(const Cells& cells, const Grid& grid, const float* weights, Index row, Index first,
                Index count, float* out) {
  const Index step = grid.step / grid.pitch, bin = grid.bin / grid.pitch;
  for (Index j = 0; j < kCells; ++j) {
    const float* from = cells.at(row * step + j * bin, first * step);
    float* to = out + j * kCells * kDirections;
    float factors[kCells];
    for (Index i = 0; i < kCells; ++i) factors[i] = weights[j] * weights[i];
    for (Index n = 0; n < count; ++n, from += step * kDirections, to += kDescriptorSize) {
      for (Index i = 0; i < kCells; ++i) {
        for (Index k = 0; k < kDirections; k += kPartWidth) {
          store_part(to + i * kDirections + k,
                     factors[i] * load_part(from + i * bin * kDirections + k));
        }
      }
    }
  }
}

Index describe_grid(const DenseSiftProblem& problem, const Plane& image, const Grid& grid,
                    float* descriptors, float* centres) {
  if (grid.rows == 0 || grid.columns == 0) return 0;
  const OwnedPlane blurred(image.rows, image.columns);
  blur(image, grid.bin / kBinSizePerSigma, blurred);
  const Cells cells(blurred, grid);
  float weights[kCells];
  find_window_weights(grid.bin, weights);

  alignas(kCacheLineBytes) float raw[kNeighbours][kDescriptorSize];
  const float half_side = 0.5f * (kCells - 1) * grid.bin;
  Index count = 0;
  for (Index row = 0; row < grid.rows; ++row) {
    check_interrupt();
    for (Index first = 0; first < grid.columns; first += kNeighbours) {
      const Index neighbours = min(kNeighbours, grid.columns - first);
      copy_cells(cells, grid, weights, row, first, neighbours, raw[0]);
      for (Index n = 0; n < neighbours; ++n) {
        if (descriptor_sum(raw[n]) <= problem.min_contrast) continue;
        // The results outgrow the cache, so each store would otherwise wait for its line.
        for (Index i = 0; i < kDescriptorSize; i += 16) {
          __builtin_prefetch(descriptors + (count + 8) * kDescriptorSize + i, 1);
        }
        normalise(raw[n], problem.root, descriptors + count * kDescriptorSize);
        centres[2 * count] = (first + n) * grid.step + half_side;
        centres[2 * count + 1] = row * grid.step + half_side;
        ++count;
      }
    }
  }
  return count;
}

Index capacity_before(const DenseSiftProblem& problem, Index size_index) {
  Index capacity = 0;
  for (Index s = 0; s < size_index; ++s) {
    const Grid grid(problem, s);
    capacity += grid.rows * grid.columns;
  }
  return capacity;
}

}  // namespace

template <>
Index dense_sift_capacity<kIsa>(const DenseSiftProblem& problem) {
  return capacity_before(problem, problem.bin_size_count);
}

template <>
Index dense_sift<kIsa>(const DenseSiftProblem& problem, float* descriptors, float* centres,
                       int threads) {
  const OwnedPlane image(problem.image);
  const auto describe = [&](Index s, Index start) {
    return describe_grid(problem, image, Grid(problem, s), descriptors + start * kDescriptorSize,
                         centres + 2 * start);
  };
  Index total = 0;
  if (threads == 1) {
    for (Index s = 0; s < problem.bin_size_count; ++s) total += describe(s, total);
    return total;
  }

  // Each size starts where it would if no patch were faint. The gaps are closed afterwards.
  const Buffer<Index> counts(problem.bin_size_count);
  parallel_for(problem.bin_size_count, threads,
               [&](Index s, int) { counts[s] = describe(s, capacity_before(problem, s)); });
  for (Index s = 0; s < problem.bin_size_count; total += counts[s++]) {
    const Index start = capacity_before(problem, s);
    if (start == total) continue;
    std::memmove(descriptors + total * kDescriptorSize, descriptors + start * kDescriptorSize,
                 counts[s] * kDescriptorSize * sizeof(float));
    std::memmove(centres + 2 * total, centres + 2 * start, 2 * counts[s] * sizeof(float));
  }
  return total;
}

}  // namespace dpm
