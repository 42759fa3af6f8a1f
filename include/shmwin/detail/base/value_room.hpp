#pragma once

#include <array>
#include <cstddef>

#include <shmwin/detail/base/heap_bytes.hpp>

namespace shmwin::detail {

/// A larger value is never copied to the stack, which may be no longer than the value itself.
inline constexpr std::size_t largest_on_stack = 4096;

/// Uninitialised room for one `T`.
template <class T, bool OnHeap = (sizeof(T) > largest_on_stack)>
class value_room {
 public:
  value_room() {}  // NOLINT(modernize-use-equals-default): that would zero it

  [[nodiscard]] std::byte* data() { return bytes_.data(); }
  [[nodiscard]] const std::byte* data() const { return bytes_.data(); }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> bytes_;
};

template <class T>
class value_room<T, true> : public heap_bytes {
 public:
  value_room() : heap_bytes(sizeof(T), alignof(T)) {}
};

}  // namespace shmwin::detail
