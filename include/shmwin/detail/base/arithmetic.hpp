#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

/// Flags lie this far apart: two cache lines, since processors fetch lines in pairs.
inline constexpr std::size_t flag_spacing = 128;

/// Ranks are `int` and containers take `std::size_t`.
constexpr std::size_t index(int rank) { return static_cast<std::size_t>(rank); }

constexpr std::size_t divide_up(std::size_t n, std::size_t unit) { return (n + unit - 1) / unit; }
constexpr std::size_t round_up(std::size_t n, std::size_t unit) { return divide_up(n, unit) * unit; }
constexpr std::size_t round_down(std::size_t n, std::size_t unit) { return n / unit * unit; }

/// The length of the fewest pieces of `total` that are at most `longest`, and as equal as a multiple of `unit` allows.
constexpr std::size_t even_piece(std::size_t total, std::size_t longest, std::size_t unit) {
  const std::size_t even = total <= longest ? longest : round_up(divide_up(total, divide_up(total, longest)), unit);
  return even < longest ? even : longest;
}

/// The size of `count` elements. Throws usage_error if no object can be that large.
inline std::size_t checked_product(std::size_t count, std::size_t size) {
  std::ptrdiff_t product = 0;
  if (__builtin_mul_overflow(count, size, &product)) {
    raise<usage_error>({count, " elements of ", size, " bytes overflow the address space"});
  }
  return static_cast<std::size_t>(product);
}

inline std::size_t checked_sum(std::size_t a, std::size_t b) {
  std::ptrdiff_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) raise<usage_error>({"the sizes ", a, " and ", b, " overflow when added"});
  return static_cast<std::size_t>(sum);
}

/// Folds `word` into a hash. For a given `hash`, different words give different results.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  const std::uint64_t product = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return product ^ (product >> 32U);
}

/// A range of elements or bytes.
struct interval {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] constexpr std::size_t size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end == begin; }

  [[nodiscard]] constexpr bool contains(interval other) const { return begin <= other.begin && other.end <= end; }
  constexpr bool operator==(const interval&) const = default;

  /// The common part; empty if there is none.
  [[nodiscard]] constexpr interval operator&(interval other) const {
    const std::size_t first = begin > other.begin ? begin : other.begin;
    const std::size_t last = end < other.end ? end : other.end;
    return {first, last > first ? last : first};
  }

  /// At most `length` elements, from `offset` into this interval.
  [[nodiscard]] constexpr interval part(std::size_t offset, std::size_t length) const {
    const std::size_t first = offset < size() ? begin + offset : end;
    return {first, length < end - first ? first + length : end};
  }
};

/// One of so many parts of `count` elements. They differ by one at most, and the longer ones come first.
constexpr interval even_part(std::size_t count, std::size_t part, std::size_t parts) {
  const auto start = [&](std::size_t i) { return count / parts * i + (i < count % parts ? i : count % parts); };
  return {start(part), start(part + 1)};
}

}  // namespace shmwin::detail
