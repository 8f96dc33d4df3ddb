// Colour and texture moments on a 3 × 3 grid (Yan et al. 2003, section 5.1).
#pragma once

#include <cstdint>

#include "runtime/isa.h"

namespace dpm {

constexpr Index kSceneSide = 3, kSceneChannels = 9;
constexpr Index kSceneSize = kSceneSide * kSceneSide * kSceneChannels * 2;
constexpr double kMinWavelength = 2, kMaxWavelength = 32;
constexpr Index kMostWavelengths = 8;

struct SceneProblem {
  const std::uint8_t* rgb;  // rows × columns × 3
  Index rows, columns;
  const double* wavelengths;  // Of the Gabor filters, in pixels.
  Index wavelength_count;
};

// For each block, row by row, and for hue, saturation, value and six Gabor directions in turn:
// the mean and the standard deviation of the channel's histogram.
template <Isa>
void scene_features(const SceneProblem& problem, float* out, int threads);

}  // namespace dpm
