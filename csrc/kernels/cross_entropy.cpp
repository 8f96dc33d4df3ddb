// With e = exp(−|z|), log(1 + exp(z)) = max(z, 0) + log(1 + e). Each factor 1 + e is at most two,
// so the logarithm is taken once for the product of a whole stretch.
#include "kernels/cross_entropy.h"

#include <math.h>

#include "runtime/parallel.h"
#include "runtime/simd.h"

namespace dpm {
namespace {

using Doubles = Vec<double>;
constexpr Index kWidth = kLanes<double>, kStretch = 512;

struct Sums {
  // Lanes whose `present` is zero add nothing.
  void add(const SigmoidProblem& problem, Doubles v, Doubles t, Doubles present) {
    const Doubles z = (problem.slope * v + problem.offset) * present;
    const Doubles e = exp_nonpositive<double>(min(z, -z)) * present, larger = present / (1 + e);
    const Doubles error = (z > 0 ? larger : e * larger) - t, curvature = e * larger * larger;
    product *= 1 + e;
    linear += max(z, Doubles{}) - t * z;
    gradient[0] += error * v, gradient[1] += error;
    hessian[0] += curvature * v * v, hessian[1] += curvature * v, hessian[2] += curvature;
  }

  Doubles product = splat(1.0), linear = {}, gradient[2] = {}, hessian[3] = {};
};

}  // namespace

template <>
CrossEntropy cross_entropy<kIsa>(const SigmoidProblem& problem) {
  CrossEntropy total = {};
  for (Index at = 0; at < problem.size;) {
    check_interrupt();
    Sums sums;
    const Index end = min(at + kStretch, problem.size);
    for (; at + kWidth <= end; at += kWidth) {
      sums.add(problem, load(problem.values + at), load(problem.targets + at), splat(1.0));
    }
    if (at < end) {
      Doubles v = {}, t = {}, present = {};
      for (int lane = 0; at < end; ++at, ++lane) {
        v[lane] = problem.values[at], t[lane] = problem.targets[at], present[lane] = 1;
      }
      sums.add(problem, v, t, present);
    }
    const double product = reduce(sums.product, [](Doubles a, Doubles b) { return a * b; });
    total.loss += reduce_sum(sums.linear) + log(product);
    for (int i = 0; i < 2; ++i) total.gradient[i] += reduce_sum(sums.gradient[i]);
    for (int i = 0; i < 3; ++i) total.hessian[i] += reduce_sum(sums.hessian[i]);
  }
  return total;
}

}  // namespace dpm
