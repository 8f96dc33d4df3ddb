// What Newton's method needs to fit a sigmoid p = 1 / (1 + exp(−z)), z = slope v + offset, to
// targets t in [0, 1]:
//
//     loss = Σ log(1 + exp(z)) − t z,
//     gradient = Σ (p − t) (v, 1),      Hessian = Σ p (1 − p) (v, 1)ᵀ(v, 1).
#pragma once

#include "runtime/isa.h"

namespace dpm {

struct SigmoidProblem {
  const double *values, *targets;
  Index size;
  double slope, offset;
};

struct CrossEntropy {
  double loss, gradient[2], hessian[3];  // The Hessian's entries are those of v², v and 1.
};

template <Isa>
CrossEntropy cross_entropy(const SigmoidProblem& problem);

}  // namespace dpm
