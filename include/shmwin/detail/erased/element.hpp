#pragma once

#include <cstddef>
#include <memory>

#include <shmwin/detail/base/label.hpp>

namespace shmwin::detail {

/// What the core knows of an element type.
struct element_kind {
  std::size_t size;
  std::size_t alignment;
  const label* name;
};

template <class T>
inline constexpr element_kind kind_of{sizeof(T), alignof(T), &label_of<T>};

/// Value-initialises elements. Null leaves them alone.
using initialiser = void (*)(std::byte* first, std::size_t count);

template <class T>
void value_initialise(std::byte* first, std::size_t count) {
  std::uninitialized_value_construct_n(reinterpret_cast<T*>(first), count);
}

}  // namespace shmwin::detail
