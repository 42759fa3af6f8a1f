#pragma once

#include <cstdint>

// Instructions that C++ has no word for.
namespace shmwin::detail {

/// Tells the processor that this is a spin loop.
inline void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
#ifdef __aarch64__
  asm volatile("isb");  // `yield` does nothing on most cores
#endif
}

/// Keeps the processor from starting later loads on a guess.
inline void hold_back_loads() {
#ifdef __x86_64__
  __builtin_ia32_lfence();
#endif
}

inline void prefetch_for_writing(const void* line) {
#ifdef __x86_64__
  asm volatile("prefetchw (%0)" : : "r"(line));  // the builtin needs a -march flag to mean this
#else
  __builtin_prefetch(line, 1);
#endif
}

/// The time at which all earlier stores are done, for comparing short times. It stands still where it cannot be read.
inline std::uint64_t cycles() {
#ifdef __x86_64__
  __builtin_ia32_mfence();
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

}  // namespace shmwin::detail
