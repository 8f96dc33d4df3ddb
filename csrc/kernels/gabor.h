// The energy in direction θ = 0°, 30°, ..., 150° is the squared length of the response to
//
//     g(x) g(y) (exp(2πi (x cos θ + y sin θ) / λ) − κ),      g a Gaussian of σ = 0.56 λ,
//
// where κ makes the filter blind to uniform brightness. It separates into complex filters along x
// and along y. Going from θ to 180° − θ only conjugates the one along x, so that the two directions
// share the four products of a real or imaginary part down with one across.
#pragma once

#include "kernels/plane.h"

namespace dpm {
namespace {

constexpr Index kGaborDirections = 6, kUpright = kGaborDirections / 2;
constexpr double kSigmaPerWavelength = 0.56;  // A bandwidth of one octave.

// The real and imaginary parts of g(x) exp(iωx), and the sum of its taps.
struct Wave {
  Filter real, imaginary;
  float sum;
};

// Direction d has waves[d] across and waves[kUpright − d] down. The last one is g itself.
struct GaborBank {
  Wave waves[kUpright + 1];
};

inline GaborBank gabor_bank(double wavelength) {
  const Filter envelope = gaussian(kSigmaPerWavelength * wavelength);
  GaborBank bank;
  for (Index d = 0; d <= kUpright; ++d) {
    const double omega = 2 * kPi / wavelength * cos(kPi * d / kGaborDirections);
    Wave& wave = bank.waves[d] = {envelope, envelope, 0};
    wave.imaginary.mirror = -1;
    for (int i = 0; i <= envelope.radius; ++i) {
      wave.real.taps[i] *= cos(omega * i);
      wave.imaginary.taps[i] *= sin(omega * i);
      wave.sum += (i ? 2 : 1) * wave.real.taps[i];
    }
  }
  return bank;
}

// Applies banks of filters to an image, one row at a time.
class GaborRow {
 public:
  explicit GaborRow(const Plane& grey)
      : grey_(grey),
        filter_(grey.columns),
        lines_(5, grey.columns),
        energies_(kGaborDirections, grey.columns) {}

  // A row for each direction, valid until the next call.
  const Plane& energies(const GaborBank& bank, Index y) {
    const Wave &whole = bank.waves[0], &flat = bank.waves[kUpright];
    filter_.both_ways(grey_, y, flat.real, mean());
    filter_.across(whole.real, rr());
    filter_.across(whole.imaginary, ri());
    write(0, whole.sum, [&](Index x) { return Complex{load(rr() + x), load(ri() + x)}; });

    filter_.down(grey_, y, whole.real);
    filter_.across(flat.real, rr());
    filter_.down(grey_, y, whole.imaginary);
    filter_.across(flat.real, ir());
    write(kUpright, whole.sum, [&](Index x) { return Complex{load(rr() + x), load(ir() + x)}; });

    for (Index d = 1; d < kUpright; ++d) {
      measure_slanted(bank.waves[d], bank.waves[kUpright - d], y, d);
    }
    return energies_;
  }

 private:
  struct Complex {
    Floats real, imaginary;
  };

  void measure_slanted(const Wave& across, const Wave& down, Index y, Index direction) {
    filter_.down(grey_, y, down.real);
    filter_.across(across.real, rr());
    filter_.across(across.imaginary, ri());
    filter_.down(grey_, y, down.imaginary);
    filter_.across(across.real, ir());
    filter_.across(across.imaginary, ii());
    const auto write_side = [&](Index row, float sign) {
      write(row, across.sum * down.sum, [&](Index x) {
        return Complex{load(rr() + x) - sign * load(ii() + x),
                       load(ir() + x) + sign * load(ri() + x)};
      });
    };
    write_side(direction, 1);
    write_side(kGaborDirections - direction, -1);
  }

  template <class Response>
  void write(Index direction, float kappa, Response response) {
    for (Index x = 0; x < grey_.columns; x += kWidth) {
      const auto [biased, imaginary] = response(x);
      const Floats real = biased - kappa * load(mean() + x);
      store(energies_.row(direction) + x, real * real + imaginary * imaginary);
    }
  }

  // The first letter names the part that is taken down, and the second the one across.
  float* rr() const { return lines_.row(0); }
  float* ri() const { return lines_.row(1); }
  float* ir() const { return lines_.row(2); }
  float* ii() const { return lines_.row(3); }
  float* mean() const { return lines_.row(4); }

  const Plane& grey_;
  RowFilter filter_;
  const OwnedPlane lines_, energies_;
};

}  // namespace
}  // namespace dpm
