#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin {

/// How the indices of an array run through its memory. Other orders may have values of their own.
enum class index_order : std::uint32_t {  // NOLINT(performance-enum-size): see above
  flat,                                   ///< It has one index.
  row_major,                              ///< The last runs fastest, as in a C array.
  column_major,                           ///< The first runs fastest.
};

namespace detail {

/// Whether copying in memory order between arrays of the orders `a` and `b` would permute their indices.
constexpr bool are_conflicting(index_order a, index_order b) {
  return a != b && a != index_order::flat && b != index_order::flat;
}

constexpr const char* describe_order(index_order order) {
  if (order == index_order::row_major) return "row-major";
  return order == index_order::column_major ? "column-major" : "permuted";
}

/// The order of a contiguous array with these `extents` and `strides`. Dimensions of one element have no bearing on it.
constexpr index_order get_order_of_strides(std::span<const std::size_t> extents, std::span<const std::size_t> strides) {
  std::uint32_t pairs = 0;  // of dimensions, a bit each
  std::uint32_t reversed = 0;
  std::uint32_t bit = 4;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    for (std::size_t j = i + 1; j < extents.size(); ++j, bit *= 2) {
      if (extents[i] < 2 || extents[j] < 2) continue;
      pairs |= bit;
      reversed |= strides[i] < strides[j] ? bit : 0;
    }
  }
  if (pairs == 0) return index_order::flat;
  if (reversed == 0) return index_order::row_major;
  return reversed == pairs ? index_order::column_major : static_cast<index_order>(reversed);
}

/// What two arrays must have in common for a copy in memory order to keep all indices: their order, and all extents but
/// that of the slowest index. A flat array matches any. It is one word, so that it can travel with a message.
class array_shape {
 public:
  constexpr array_shape() = default;

  /// `extents` is empty if they are not known.
  constexpr array_shape(index_order order, std::span<const std::size_t> extents) {
    if (order == index_order::flat) return;
    const bool is_permuted = order > index_order::column_major;
    word_ = is_permuted ? order_mask : static_cast<std::uint32_t>(order);
    if (extents.empty()) return;
    if (!is_permuted) extents = extents.subspan(order == index_order::row_major ? 1 : 0, extents.size() - 1);
    auto hash = static_cast<std::uint64_t>(order);
    for (const std::size_t extent : extents) hash = mix(hash + 1, extent);
    word_ |= static_cast<std::uint32_t>(hash << 3U) | has_extents_bit;
  }

  [[nodiscard]] constexpr index_order get_order() const { return static_cast<index_order>(word_ & order_mask); }

  [[nodiscard]] constexpr bool matches(array_shape other) const {
    if (word_ == other.word_) return true;
    return !are_conflicting(get_order(), other.get_order()) && (word_ & other.word_ & has_extents_bit) == 0;
  }

 private:
  static constexpr std::uint32_t order_mask = 3;
  static constexpr std::uint32_t has_extents_bit = 4;

  std::uint32_t word_ = 0;  // the remaining bits are a hash of the extents
};

}  // namespace detail
}  // namespace shmwin
