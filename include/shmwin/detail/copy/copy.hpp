#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <type_traits>

namespace shmwin::detail {

template <class T>
void store(std::byte* to, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  std::memcpy(to, &value, sizeof value);
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

/// From 2 KiB on, glibc may copy by `rep movsb`. On AMD Zen 3 that is 25 to 60 times slower if the destination's offset
/// in its page is a few bytes more than the source's, which is so for a large `std::vector` and a slot. Such a copy is
/// therefore made in pieces of 1 KiB.
[[gnu::noinline]] inline void copy_many_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t lead = (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % 4096;
  const std::size_t piece = lead != 0 && lead < 32 ? 1024 : bytes;
  for (std::size_t at = 0; at < bytes; at += piece) std::memcpy(to + at, from + at, std::min(piece, bytes - at));
}

/// `memcpy` that takes an empty null range, and makes no call for a few bytes. It does not write a range onto itself,
/// since other ranks may be reading that.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (to == from) return;
  if (bytes >= 8 && bytes <= 16) {
    std::memmove(to, from, 8);
    std::memmove(to + bytes - 8, from + bytes - 8, 8);
  } else if (bytes > 16 && bytes <= 32) {
    std::memmove(to, from, 16);
    std::memmove(to + bytes - 16, from + bytes - 16, 16);
  } else if (bytes != 0) {
    bytes < 2048 ? static_cast<void>(std::memcpy(to, from, bytes)) : copy_many_bytes(to, from, bytes);
  }
}

inline void append(small_vector<std::byte>& to, byte_span bytes) {
  to.reset(to.size() + bytes.size());
  copy_bytes(to.end() - bytes.size(), bytes.data(), bytes.size());
}

}  // namespace shmwin::detail
