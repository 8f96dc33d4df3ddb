#include <cmath>

#include "bindings/arrays.h"
#include "kernels/dense_sift.h"
#include "kernels/harris_laplace.h"
#include "kernels/keypoint_sift.h"
#include "kernels/scene.h"

namespace dpm {
namespace {

constexpr Index kSiftSize = 128;
// Keeps pixel coordinates exact in a float, and offsets into a padded image within 32 bits.
constexpr Index kMaxSide = 1 << 15;

void require_size(Index rows, Index columns) {
  require(rows >= 1 && columns >= 1 && rows <= kMaxSide && columns <= kMaxSide,
          "each side of an image must have 1 to " + std::to_string(kMaxSide) + " pixels");
}

Matrix<const std::uint8_t> as_grey(const Array<std::uint8_t>& image) {
  const auto grey = as_matrix(image, "image");
  require_size(grey.rows, grey.columns);
  return grey;
}

py::object first_rows(const Array<float>& array, Index count) {
  return array[py::slice(0, count, 1)];
}

py::tuple describe_densely(const Array<std::uint8_t>& image, Index step,
                           const Array<std::int64_t>& bin_sizes, float min_contrast, bool root,
                           int threads) {
  const Index size_count = bin_sizes.size();
  const std::int64_t* sizes = as_vector(bin_sizes, "bin_sizes", size_count);
  require(step >= 1 && step <= kMaxSide, "step must be from 1 to " + std::to_string(kMaxSide));
  for (Index s = 0; s < size_count; ++s) {
    require(sizes[s] >= 1 && sizes[s] <= kMaxBinSize,
            "bin_sizes must be from 1 to " + std::to_string(kMaxBinSize));
  }
  require(min_contrast >= 0, "min_contrast must be at least 0");
  const DenseSiftProblem problem{as_grey(image), step, sizes, size_count, min_contrast, root};

  const Index capacity = dispatch([&](auto isa) { return dense_sift_capacity<isa>(problem); });
  Array<float> descriptors = matrix_on_cache_line<float>(capacity, kSiftSize);
  Array<float> centres({capacity, Index{2}});
  float* const descriptor_data = descriptors.mutable_data();
  float* const centre_data = centres.mutable_data();
  const Index count = run_kernel(
      [&](auto isa) { return dense_sift<isa>(problem, descriptor_data, centre_data, threads); });
  return py::make_tuple(first_rows(descriptors, count), first_rows(centres, count));
}

py::object find_corners(const Array<std::uint8_t>& image, float threshold, int threads) {
  const auto grey = as_grey(image);
  require(threshold >= 0, "threshold must be at least 0");
  const Index capacity =
      dispatch([&](auto isa) { return harris_laplace_capacity<isa>(grey.rows, grey.columns); });
  Array<float> corners({capacity, Index{sizeof(Corner) / sizeof(float)}});
  auto* const out = reinterpret_cast<Corner*>(corners.mutable_data());
  const Index count =
      run_kernel([&](auto isa) { return harris_laplace<isa>(grey, threshold, out, threads); });
  return first_rows(corners, count);
}

Array<float> describe_points(const Array<std::uint8_t>& image, const Array<float>& frames,
                             bool upright, bool root, int threads) {
  const KeypointSiftProblem problem{as_grey(image), as_matrix(frames, "frames"), upright, root};
  require(problem.frames.columns == 3, "frames must have 3 columns: x, y and bin size");
  for (Index i = 0; i < problem.frames.rows; ++i) {
    const float* frame = problem.frames.data + 3 * i;
    constexpr float kFarthest = 1e9;
    if (std::abs(frame[0]) < kFarthest && std::abs(frame[1]) < kFarthest && frame[2] > 0 &&
        frame[2] < kFarthest) {
      continue;
    }
    throw py::value_error("frames must lie within ±1e9 and have positive bin sizes");
  }
  Array<float> descriptors({problem.frames.rows, kSiftSize});
  float* const out = descriptors.mutable_data();
  run_kernel([&](auto isa) { keypoint_sift<isa>(problem, out, threads); });
  return descriptors;
}

Array<float> describe_scene(const Array<std::uint8_t>& image, const Array<double>& wavelengths,
                            int threads) {
  require(image.ndim() == 3 && image.shape(2) == 3, "image must have shape (rows, columns, 3)");
  require_size(image.shape(0), image.shape(1));
  const Index count = wavelengths.size();
  require(count >= 1 && count <= kMostWavelengths,
          "there must be 1 to " + std::to_string(kMostWavelengths) + " wavelengths");
  const SceneProblem problem{image.data(), image.shape(0), image.shape(1),
                             as_vector(wavelengths, "wavelengths", count), count};
  for (Index i = 0; i < count; ++i) {
    require(problem.wavelengths[i] >= kMinWavelength && problem.wavelengths[i] <= kMaxWavelength,
            "each wavelength must be from 2 to 32");
  }
  Array<float> features(kSceneSize);
  float* const out = features.mutable_data();
  run_kernel([&](auto isa) { scene_features<isa>(problem, out, threads); });
  return features;
}

}  // namespace

void bind_image(py::module_& module) {
  module.def("dense_sift", describe_densely);
  module.def("harris_laplace", find_corners);
  module.def("keypoint_sift", describe_points);
  module.def("scene_features", describe_scene);
}

}  // namespace dpm
