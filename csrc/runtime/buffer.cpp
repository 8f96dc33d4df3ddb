#include "runtime/buffer.h"

#include <new>

namespace dpm {

constexpr std::align_val_t kCacheLine{kCacheLineBytes};

void* allocate_aligned(Index count, Index item_bytes) {
  Index bytes;
  if (count < 0 || __builtin_mul_overflow(count, item_bytes, &bytes)) throw std::bad_alloc();
  return ::operator new(bytes, kCacheLine);
}

void free_aligned(void* memory) noexcept { ::operator delete(memory, kCacheLine); }

}  // namespace dpm
