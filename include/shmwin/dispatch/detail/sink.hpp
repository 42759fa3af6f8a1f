#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <shmwin/blocks.hpp>
#include <shmwin/buffer.hpp>
#include <shmwin/detail/base/bool_array.hpp>
#include <shmwin/detail/base/value_room.hpp>
#include <shmwin/ragged.hpp>

namespace shmwin::detail {

// Where a collective's result goes. A sink has:
//   room(n)            the elements for a result of that length; the core checks a buffer of the program's;
//   result()           what the call returns;
//   operator()(bytes)  if it can be resized, room for so many bytes from each sender.

/// A container that has the length already is left alone, since a `std::valarray` would lose its contents.
template <class Container>
std::byte* resize_for(Container& values, std::span<const std::size_t> lengths) {
  std::size_t total = 0;
  for (const std::size_t length : lengths) total += length;
  if (span_of(values).size_bytes() != total) values.resize(total / sizeof(element_t<Container>));
  return bytes_of(span_of(values)).data();
}

/// The caller's own buffer or blocks.
template <class Out, class T = part_element_t<Out>>
struct into {
  using element = T;

  std::span<T> room(std::size_t /*count*/) { return elements<T>(out); }
  std::byte* operator()(std::span<const std::size_t> lengths)
    requires resizable<Out&>
  {
    return resize_for(out, lengths);
  }
  void result() const {}

  Out out;
};

template <class T>
struct as_vector {
  using element = T;

  std::span<T> room(std::size_t count) {
    return values.resize(count), std::span{reinterpret_cast<T*>(values.data()), count};
  }
  std::byte* operator()(std::span<const std::size_t> lengths) { return resize_for(values, lengths); }

  std::vector<assignable_t<T>> result() {
    if constexpr (std::same_as<T, bool>) {
      return std::vector<bool>(values.begin(), values.end());
    } else {
      return std::move(values);
    }
  }

  contiguous_vector<assignable_t<T>> values;
};

template <class T>
struct as_ragged {
  using element = T;

  static std::span<T> room(std::size_t /*count*/) { return {}; }

  std::byte* operator()(std::span<const std::size_t> lengths) {
    ends.reserve(lengths.size());
    for (std::size_t end = 0; const std::size_t length : lengths) ends.push_back(end += length / sizeof(T));
    return resize_for(values, lengths);
  }

  ragged<assignable_t<T>> result() { return {std::move(values), std::move(ends)}; }

  contiguous_vector<assignable_t<T>> values;
  std::vector<std::size_t> ends;
};

/// One value or `std::array`; as an optional, if only the root gets it.
template <class Result, bool Rooted>
struct as_value {
  using element = element_t<Result>;

  std::span<element> room(std::size_t count) {
    taken = true;
    return {reinterpret_cast<element*>(bytes.data()), count};
  }

  /// It is copied straight to where the caller wants it, so a large one never lies on the stack.
  [[nodiscard]] auto result() const {
    const Result& value = *std::launder(reinterpret_cast<const Result*>(bytes.data()));
    if constexpr (Rooted) {
      return taken ? std::optional<Result>{value} : std::optional<Result>{};
    } else {
      return value;
    }
  }

  value_room<Result> bytes{};
  bool taken = false;
};

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

/// A buffer whose type fixes its length.
template <class In>
concept fixed_shape = is_std_array<std::remove_cvref_t<In>> || (value<std::remove_cvref_t<In>> && !adapted<In>);

/// The sink of a result that has the shape of `In`.
template <class In, bool Rooted = false>
using like = std::conditional_t<fixed_shape<In>, as_value<std::remove_cvref_t<In>, Rooted>, as_vector<element_t<In>>>;

}  // namespace shmwin::detail
