// Each of nine channels maps a pixel to [0, 1], which is cut into bins: 16 for hue, 6 for
// saturation and value, 16 for texture. A bin stands for its centre, and the histogram's moments
// are summed directly.
//
// Moments treat the circle of hues as a line. It is cut at cyan, which is rare in photos, so that
// reds stay together.
//
// With e_θ the Gabor energy in direction θ, a pixel's texture in that direction is its share
//
//     e_θ / (Σ_φ e_φ + ε),      averaged over the wavelengths.
//
// That tells how the pattern runs, whatever its contrast; ε keeps a clear sky's noise near zero.
#include "kernels/scene.h"

#include "kernels/gabor.h"
#include "runtime/parallel.h"

namespace dpm {
namespace {

constexpr Index kColourChannels = kSceneChannels - kGaborDirections;
constexpr int kBins[kSceneChannels] = {16, 6, 6, 16, 16, 16, 16, 16, 16};
constexpr float kFaintEnergy = kGaborDirections / (255.0f * 255);  // A grey level in each.

// The pixels of one of the three blocks along a side. Under three pixels, blocks share them.
struct Third {
  Third(Index block, Index pixels)
      : begin(block * pixels / kSceneSide),
        end(max((block + 1) * pixels / kSceneSide, begin + 1)) {}

  Index begin, end;
};

// The moments of every channel in one row of blocks.
class Moments {
 public:
  explicit Moments(Index columns) : columns_(columns) {}

  // `levels` are the channel's values in a row of pixels, times the number of bins.
  void add_row(Index channel, const float* levels) {
    const int last_bin = kBins[channel] - 1;
    for (Index block = 0; block < kSceneSide; ++block) {
      const Third span(block, columns_);
      std::int32_t sum = 0, squares = 0;
      for (Index x = span.begin; x < span.end; ++x) {
        const int bin = min(static_cast<int>(levels[x]), last_bin);
        sum += bin;
        squares += bin * bin;
      }
      Sums& sums = sums_[block][channel];
      sums.pixels += span.end - span.begin, sums.bins += sum, sums.squares += squares;
    }
  }

  void write(float* out) const {
    for (const auto& block : sums_) {
      for (Index channel = 0; channel < kSceneChannels; ++channel) {
        const Sums& sums = block[channel];
        const double mean = sums.bins / sums.pixels;
        *out++ = (mean + 0.5) / kBins[channel];
        *out++ = sqrt(max(0.0, sums.squares / sums.pixels - mean * mean)) / kBins[channel];
      }
    }
  }

 private:
  struct Sums {
    double pixels, bins, squares;
  };

  const Index columns_;
  Sums sums_[kSceneSide][kSceneChannels] = {};
};

void convert_to_grey(const SceneProblem& problem, const Plane& grey) {
  for (Index y = 0; y < problem.rows; ++y) {
    const std::uint8_t* __restrict rgb = problem.rgb + y * problem.columns * 3;
    float* __restrict to = grey.row(y);
    for (Index x = 0; x < problem.columns; ++x, rgb += 3) {
      to[x] = (0.299f * rgb[0] + 0.587f * rgb[1] + 0.114f * rgb[2]) * (1.0f / 255);
    }
    grey.finish_row(y);
  }
}

// Each level is one division of whole numbers, so a colour on the edge of a bin is placed exactly.
void measure_colour(const SceneProblem& problem, Index y, const Plane& levels) {
  float *const first = levels.row(0), *const second = levels.row(1), *const third = levels.row(2);
  const std::uint8_t* pixel = problem.rgb + y * problem.columns * 3;
  for (Index x = 0; x < problem.columns; ++x, pixel += 3) {
    first[x] = pixel[0], second[x] = pixel[1], third[x] = pixel[2];
  }
  for (Index channel = 0; channel < kColourChannels; ++channel) levels.finish_row(channel);

  for (Index x = 0; x < problem.columns; x += kWidth) {
    const Floats r = load(first + x), g = load(second + x), b = load(third + x);
    const Floats top = max(r, max(g, b)), range = top - min(r, min(g, b));
    Floats sixths = top == r ? g - b + 3 * range : top == g ? b - r + 5 * range : r - g + range;
    sixths = sixths < 6 * range ? sixths : Floats{};
    store(first + x, float{kBins[0]} * sixths / max(6 * range, splat(1.0f)));
    store(second + x, float{kBins[1]} * range / max(top, splat(1.0f)));
    store(third + x, float{kBins[2]} * top / 255);
  }
}

void measure_texture(const SceneProblem& problem, const GaborBank* banks, GaborRow& gabor, Index y,
                     const Plane& levels) {
  const float gain = float{kBins[kColourChannels]} / problem.wavelength_count;
  for (Index scale = 0; scale < problem.wavelength_count; ++scale) {
    const Plane& energies = gabor.energies(banks[scale], y);
    for (Index x = 0; x < problem.columns; x += kWidth) {
      Floats total = splat(kFaintEnergy);
      for (Index d = 0; d < kGaborDirections; ++d) total += load(energies.row(d) + x);
      const Floats factor = gain / total;
      for (Index d = 0; d < kGaborDirections; ++d) {
        float* level = levels.row(kColourChannels + d) + x;
        store(level, factor * load(energies.row(d) + x) + (scale ? load(level) : Floats{}));
      }
    }
  }
}

}  // namespace

template <>
void scene_features<kIsa>(const SceneProblem& problem, float* out, int threads) {
  const OwnedPlane grey(problem.rows, problem.columns);
  convert_to_grey(problem, grey);
  GaborBank banks[kMostWavelengths];
  for (Index scale = 0; scale < problem.wavelength_count; ++scale) {
    banks[scale] = gabor_bank(problem.wavelengths[scale]);
  }

  parallel_for(kSceneSide, threads, [&](Index band, int) {
    const OwnedPlane levels(kSceneChannels, problem.columns);
    GaborRow gabor(grey);
    Moments moments(problem.columns);
    const Third span(band, problem.rows);
    for (Index y = span.begin; y < span.end; ++y) {
      check_interrupt();
      measure_colour(problem, y, levels);
      measure_texture(problem, banks, gabor, y, levels);
      for (Index c = 0; c < kSceneChannels; ++c) moments.add_row(c, levels.row(c));
    }
    moments.write(out + band * kSceneSize / kSceneSide);
  });
}

}  // namespace dpm
