// Each point's patch is resampled to a fixed number of pixels a cell, so all descriptors cost the
// same whatever their size. The samples come from the level of a scale space whose blur is nearest
// to their spacing. With h the histogram of a sample's gradient at (x, y), measured in cells from
// the centre, the cell centred on (u, v) is
//
//     c(u, v) = Σ_xy h(x, y) w(x, u) w(y, v),      w(x, u) = exp(−x² / 8) max(0, 1 − |x − u|).
//
// Samples outside the image count for nothing.
#include "kernels/keypoint_sift.h"

#include "kernels/scale_space.h"
#include "kernels/sift.h"

namespace dpm {
namespace {

constexpr Index kSamplesPerCell = 6;
constexpr Index kSide = (kCells + 1) * kSamplesPerCell + 2;  // With a rim for the differences.
constexpr Index kInnerSize = (kSide - 2) * kSide;            // The rows that have gradients.
static_assert(kSide % kWidth == 0);

constexpr int kSteps = 2, kMostOctaves = 12;
constexpr int kOrientationBins = 36;
constexpr double kOrientationSigma = 0.5;  // In cells.
constexpr Index kPointsPerTask = 64;

// The level of the scale space, counted through all octaves, that suits a frame.
int level_for(const float* frame) {
  const double level = kSteps * log2(frame[2] / (kSamplesPerCell * ScaleSpace::kBaseSigma));
  return static_cast<int>(min(max(level + 0.5, 0.0), kSteps * kMostOctaves - 1.0));
}

// What depends on a sample's place along one side of the patch.
struct Weights {
  Weights() {
    for (Index i = 0; i < kSide; ++i) {
      const double x = offsets[i] = (i - 0.5 * (kSide - 1)) / kSamplesPerCell;
      const double window = exp(-0.5 * x * x / (kWindowSigma * kWindowSigma));
      orientation[i] = exp(-0.5 * x * x / (kOrientationSigma * kOrientationSigma));
      for (Index u = 0; u < kCells; ++u) {
        cell[u][i] = window * max(0.0, 1 - fabs(x - (u - 0.5 * (kCells - 1))));
      }
    }
  }

  // The samples that have weight in cell u are the 2 × kSamplesPerCell from this one.
  static Index first_in(Index u) { return 1 + u * kSamplesPerCell; }

  float offsets[kSide], orientation[kSide], cell[kCells][kSide];
};

class Patch {
 public:
  explicit Patch(const ScaleSpace& space) : space_(space), gradients_(kInnerSize) {}

  void sample(const float* frame, float angle) {
    const int level = level_for(frame), octave = level / kSteps;
    const Plane image = space_.at(octave, level % kSteps);
    const float shrink = 1.0f / (1 << octave);
    const float cosine = shrink * frame[2] * cosf(angle), sine = shrink * frame[2] * sinf(angle);
    for (Index j = 0; j < kSide; ++j) {
      for (Index i = 0; i < kSide; i += kWidth) {
        const Floats across = load(weights_.offsets + i), down = splat(weights_.offsets[j]);
        interpolate(image, shrink * frame[0] + cosine * across - sine * down,
                    shrink * frame[1] + sine * across + cosine * down, j * kSide + i);
      }
    }
    gradients_.measure(pixels_, pixels_ + kSide, pixels_ + 2 * kSide);
    for (Index i = 0; i < kInnerSize; i += kWidth) {
      store(&gradients_.lengths[i], load(&gradients_.lengths[i]) * load(inside_ + kSide + i));
    }
  }

  // The peak of a smoothed histogram of the gradients near the centre, in radians.
  float dominant_angle() const {
    float votes[kOrientationBins] = {}, smooth[kOrientationBins];
    const auto wrap = [](int bin) { return (bin + kOrientationBins) % kOrientationBins; };
    for (Index j = 1; j + 1 < kSide; ++j) {
      for (Index i = 1; i + 1 < kSide; ++i) {
        const Index at = (j - 1) * kSide + i;
        const float vote =
            gradients_.lengths[at] * weights_.orientation[j] * weights_.orientation[i];
        const float place = gradients_.angles[at] * kOrientationBins;
        const int bin = static_cast<int>(place);
        votes[wrap(bin)] += vote * (bin + 1 - place);
        votes[wrap(bin + 1)] += vote * (place - bin);
      }
    }
    int best = 0;
    for (int bin = 0; bin < kOrientationBins; ++bin) {
      smooth[bin] = 6 * votes[bin] + 4 * (votes[wrap(bin - 1)] + votes[wrap(bin + 1)]) +
                    votes[wrap(bin - 2)] + votes[wrap(bin + 2)];
      if (smooth[bin] > smooth[best]) best = bin;
    }
    const float offset = peak_offset(smooth[wrap(best - 1)], smooth[best], smooth[wrap(best + 1)]);
    return (best + offset) * (2 * kPi / kOrientationBins);
  }

  void pool(float* descriptor) {
    constexpr Index kLength = kSide * kDirections;
    gradients_.spread(histograms_);
    for (Index v = 0; v < kCells; ++v) {
      alignas(kCacheLineBytes) float line[kLength];
      for (Index x = 0; x < kLength; x += kWidth) {
        Floats sum = {};
        for (Index n = 0, j = Weights::first_in(v); n < 2 * kSamplesPerCell; ++n, ++j) {
          sum += weights_.cell[v][j] * load(histograms_ + (j - 1) * kLength + x);
        }
        store(line + x, sum);
      }
      for (Index u = 0; u < kCells; ++u) {
        for (Index k = 0; k < kDirections; k += kPartWidth) {
          CellPart sum = {};
          for (Index n = 0, i = Weights::first_in(u); n < 2 * kSamplesPerCell; ++n, ++i) {
            sum += weights_.cell[u][i] * load_part(line + i * kDirections + k);
          }
          store_part(descriptor + (v * kCells + u) * kDirections + k, sum);
        }
      }
    }
  }

 private:
  void interpolate(const Plane& image, Floats x, Floats y, Index at) {
    const Floats near_x = min(max(x, Floats{}), splat(image.columns - 1.0f));
    const Floats near_y = min(max(y, Floats{}), splat(image.rows - 1.0f));
    const Floats overshoot = max(magnitude(x - near_x), magnitude(y - near_y));
    store(inside_ + at, max(Floats{}, 1.0f - overshoot));

    const Ints left = to_ints(near_x), top = to_ints(near_y);
    const auto stride = static_cast<std::int32_t>(Plane::stride(image.columns));
    const Ints upper = top * stride + left;
    const Ints lower = top + 1 < static_cast<std::int32_t>(image.rows) ? upper + stride : upper;
    const Floats right_share = near_x - to_floats(left), lower_share = near_y - to_floats(top);
    const auto along = [&](Ints index) {
      const Floats first = gather(image.row(0), index), second = gather(image.row(0) + 1, index);
      return first + right_share * (second - first);
    };
    const Floats above = along(upper), below = along(lower);
    store(pixels_ + at, above + lower_share * (below - above));
  }

  static Floats gather(const float* from, Ints index) {
#if defined(__AVX512F__)
    return _mm512_mask_i32gather_ps(Floats{}, 0xffff, (__m512i)index, from, sizeof(float));
#else
    Floats values = {};
    for (int lane = 0; lane < kWidth; ++lane) values[lane] = from[index[lane]];
    return values;
#endif
  }

  const ScaleSpace& space_;
  const Weights weights_;
  Gradients gradients_;
  alignas(kCacheLineBytes) float pixels_[kSide * kSide], inside_[kSide * kSide];
  alignas(kCacheLineBytes) float histograms_[kInnerSize * kDirections];
};

}  // namespace

template <>
void keypoint_sift<kIsa>(const KeypointSiftProblem& problem, float* descriptors, int threads) {
  const Index count = problem.frames.rows;
  if (count == 0) return;
  const auto frame = [&](Index i) { return problem.frames.data + i * problem.frames.columns; };
  int coarsest = 0;
  for (Index i = 0; i < count; ++i) coarsest = max(coarsest, level_for(frame(i)));
  const ScaleSpace space(problem.image, coarsest / kSteps + 1, kSteps, kSteps + 1);

  parallel_for(divide_up(count, kPointsPerTask), threads, [&](Index task, int) {
    Patch patch(space);
    for (Index i = task * kPointsPerTask; i < min(count, (task + 1) * kPointsPerTask); ++i) {
      float* descriptor = descriptors + i * kDescriptorSize;
      patch.sample(frame(i), 0);
      if (!problem.upright) patch.sample(frame(i), patch.dominant_angle());
      patch.pool(descriptor);
      normalise(descriptor, problem.root, descriptor);
    }
  });
}

}  // namespace dpm
