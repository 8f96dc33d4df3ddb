// Instruction-set levels, and the choice among them at run time.
//
// A kernel is declared in kernels/name.h as `template <Isa> void name(...)`. kernels/name.cpp is
// compiled once for each level and defines `name<kIsa>`. Callers choose outside every loop:
//
//     dispatch([&](auto isa) { name<isa>(...); });
//
// All else in a kernel's file must have internal linkage. Of an inline function that two levels
// share (std::vector's members, say) the linker keeps one copy, and an AVX-512 copy would crash
// other processors.
#pragma once

#include <cstddef>
#include <type_traits>

namespace dpm {

using Index = std::ptrdiff_t;

constexpr Index kCacheLineBytes = 64;
template <class T>
constexpr Index kPerCacheLine = kCacheLineBytes / sizeof(T);

enum class Isa { baseline, avx2, avx512 };

Isa best_isa();  // The highest level that this processor runs.
Isa active_isa();
void set_active_isa(Isa isa);  // Throws std::invalid_argument above best_isa().

template <class Call>
decltype(auto) dispatch(Call&& call) {
#if defined(__x86_64__)
  const Isa isa = active_isa();
  if (isa == Isa::avx512) return call(std::integral_constant<Isa, Isa::avx512>{});
  if (isa == Isa::avx2) return call(std::integral_constant<Isa, Isa::avx2>{});
#endif
  return call(std::integral_constant<Isa, Isa::baseline>{});
}

}  // namespace dpm
