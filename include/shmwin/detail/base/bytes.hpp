#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin::detail {

using byte_span = std::span<std::byte>;

inline interval addresses_of(byte_span bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  return {start, start + bytes.size()};
}

inline bool overlap(byte_span a, byte_span b) { return !(addresses_of(a) & addresses_of(b)).empty(); }

/// Throws usage_error if `a` and `b`, an input and an output, overlap, unless `a` begins at `allowed`.
inline void require_apart(byte_span a, byte_span b, const std::byte* allowed = nullptr) {
  if (a.data() != allowed && overlap(a, b)) raise<usage_error>({"the input and the output overlap"});
}

/// Bytes for one rank.
struct raw_parcel {
  int rank;
  byte_span bytes;
};

/// The bytes of one object. The algorithms have one type for those that they read and those that they write.
template <class T>
byte_span bytes_of_one(T& object) {
  return {const_cast<std::byte*>(reinterpret_cast<const std::byte*>(&object)), sizeof object};
}

}  // namespace shmwin::detail
