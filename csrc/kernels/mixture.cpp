#include "kernels/mixture.h"

#include "kernels/posteriors.h"
#include "runtime/parallel.h"

namespace dpm {
namespace {

// Samples are summed in chunks, in T, and the chunks in order, in double. That keeps float sums
// short, and their rounding the same for any number of threads.
constexpr Index kChunkRows = 16 * kBatch;
constexpr Index kChunksPerThread = 6;

template <class T>
class ChunkSums {
 public:
  static Index size(Index components, Index dimensions) {
    return components * (2 * dimensions + 1);
  }

  ChunkSums(T* memory, Index components, Index dimensions)
      : moments_(memory), mass_(memory + 2 * components * dimensions), dimensions_(dimensions) {}

  // Summing about μ_k, rather than about zero, leaves nothing to cancel afterwards.
  void add(Index k, const Posteriors<T>& posteriors, const T* batch, const T* mean) const {
    Index d = add_columns<4, Vec<T>>(k, posteriors, batch, mean, 0);
    d = add_columns<1, Vec<T>>(k, posteriors, batch, mean, d);
    add_columns<1, T>(k, posteriors, batch, mean, d);
  }

  void add_to(Statistics total, Index components) const {
    for (Index k = 0; k < components; ++k) {
      if (mass_[k] == 0) continue;
      total.mass[k] += mass_[k];
      const T* first = moments_ + 2 * k * dimensions_;
      for (Index d = 0; d < dimensions_; ++d) {
        total.first[k * dimensions_ + d] += first[d];
        total.second[k * dimensions_ + d] += first[dimensions_ + d];
      }
    }
  }

 private:
  // Sums the columns from `d` on in registers, kCount values of V at a time, where V is a vector
  // or a scalar. Returns the first column that is left.
  template <int kCount, class V>
  Index add_columns(Index k, const Posteriors<T>& posteriors, const T* batch, const T* mean,
                    Index d) const {
    constexpr Index kWidth = sizeof(V) / sizeof(T);
    const auto read = [](const T* from) {
      V value;
      std::memcpy(&value, from, sizeof value);
      return value;
    };
    const auto increase = [read](T* sum, V by) {
      by += read(sum);
      std::memcpy(sum, &by, sizeof by);
    };
    const Index dimensions = dimensions_;
    for (; d + kCount * kWidth <= dimensions; d += kCount * kWidth) {
      V first[kCount] = {}, second[kCount] = {};
      T mass = 0;
      for (std::uint64_t bits = posteriors.members(k); bits; bits &= bits - 1) {
        const Index i = __builtin_ctzll(bits);
        const T posterior = posteriors.of(k, i), *x = batch + i * dimensions + d;
        mass += posterior;
#pragma GCC unroll 4
        for (int v = 0; v < kCount; ++v) {
          const V offset = read(x + v * kWidth) - read(mean + d + v * kWidth);
          const V weighted = posterior * offset;
          first[v] += weighted;
          second[v] += weighted * offset;
        }
      }
      if (d == 0) mass_[k] += mass;
      T* const sums = moments_ + 2 * k * dimensions + d;
#pragma GCC unroll 4
      for (int v = 0; v < kCount; ++v) {
        increase(sums + v * kWidth, first[v]);
        increase(sums + dimensions + v * kWidth, second[v]);
      }
    }
    return d;
  }

  T* moments_;
  T* mass_;
  Index dimensions_;
};

// Returns the chunk's log-likelihood; for k-means, zero.
template <class T>
double sum_chunk(Matrix<const T> x, const Mixture<T>& mixture, const Densities<T>& densities,
                 T margin, ChunkSums<T> sums) {
  const Index components = mixture.means.rows;
  Posteriors<T> posteriors(mixture, densities, margin);
  const Buffer<Index> present(components);
  double log_likelihood = 0;
  for (Index top = 0; top < x.rows; top += kBatch) {
    const T* batch = x.data + top * x.columns;
    log_likelihood += posteriors.compute(batch, min(kBatch, x.rows - top));
    if (__builtin_isnan(log_likelihood)) break;
    // Listed first, since a branch on each component could not be predicted.
    Index count = 0;
    for (Index k = 0; k < components; ++k) {
      present[count] = k;
      count += posteriors.members(k) != 0;
    }
    for (Index i = 0; i < count; ++i) {
      sums.add(present[i], posteriors, batch, mixture.means.data + present[i] * x.columns);
    }
  }
  return log_likelihood;
}

template <class T>
Matrix<const T> chunk_of(Matrix<const T> x, Index chunk) {
  const Index top = chunk * kChunkRows;
  return {x.data + top * x.columns, min(kChunkRows, x.rows - top), x.columns};
}

}  // namespace

template <Isa, class T>
double mixture_statistics(Matrix<const T> x, const Mixture<T>& mixture, T negligible,
                          Statistics out, int threads) {
  const Index components = mixture.means.rows, entries = components * x.columns;
  std::memset(out.mass, 0, components * sizeof(double));
  std::memset(out.first, 0, entries * sizeof(double));
  std::memset(out.second, 0, entries * sizeof(double));

  const Densities<T> densities(mixture);
  const T margin = -__builtin_log(negligible);
  const Index chunks = divide_up(x.rows, kChunkRows);
  const Index slots = threads > 1 ? min(chunks, kChunksPerThread * threads) : 1;
  const Index slot_size = ChunkSums<T>::size(components, x.columns);
  const Buffer<T> memory(slots * slot_size);
  const Buffer<double> log_likelihoods(slots);
  const auto sums_in = [&](Index slot) {
    return ChunkSums<T>(&memory[slot * slot_size], components, x.columns);
  };

  double total = 0;
  for (Index done = 0; done < chunks; done += slots) {
    const Index round = min(slots, chunks - done);
    parallel_for(round, threads, [&](Index slot, int) {
      std::memset(&memory[slot * slot_size], 0, slot_size * sizeof(T));
      log_likelihoods[slot] =
          sum_chunk(chunk_of(x, done + slot), mixture, densities, margin, sums_in(slot));
    });
    for (Index slot = 0; slot < round; ++slot) {
      sums_in(slot).add_to(out, components);
      total += log_likelihoods[slot];
    }
  }
  if (!mixture.variances) {
    for (Index i = 0; i < entries; ++i) total -= 0.5 * out.second[i];
  }
  return total;
}

template <Isa, class T>
void joint_log_densities(Matrix<const T> x, const Mixture<T>& mixture, T* out, int threads) {
  const Densities<T> densities(mixture);
  const Index components = mixture.means.rows;
  parallel_for(divide_up(x.rows, kChunkRows), threads, [&](Index chunk, int) {
    const Buffer<T> values(densities.rows() * kBatch);
    const Index end = min(x.rows, (chunk + 1) * kChunkRows);
    for (Index top = chunk * kChunkRows; top < end; top += kBatch) {
      const Index count = min(kBatch, end - top);
      densities.evaluate(x.data + top * x.columns, count, values.data());
      transpose(values.data(), kBatch, components, count, out + top * components, components);
    }
  });
}

template double mixture_statistics<kIsa>(Matrix<const float>, const Mixture<float>&, float,
                                         Statistics, int);
template double mixture_statistics<kIsa>(Matrix<const double>, const Mixture<double>&, double,
                                         Statistics, int);
template void joint_log_densities<kIsa>(Matrix<const float>, const Mixture<float>&, float*, int);
template void joint_log_densities<kIsa>(Matrix<const double>, const Mixture<double>&, double*, int);

}  // namespace dpm
