#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace shmwin {

/// A rule for a segment that is too small: it moves to a block of `next_capacity(capacity, needed)` elements.
/// If that is less than `needed`, or more than there is memory for, it gets `needed`.
template <class G>
concept growth_policy = std::copy_constructible<G> && requires(const G& g, std::size_t capacity, std::size_t needed) {
  { g.next_capacity(capacity, needed) } -> std::convertible_to<std::size_t>;
};

namespace growth {

/// The segments are one contiguous block that never grows.
struct fixed {};

/// The capacity is exactly what was asked for.
struct exact {
  /// As `growth_policy` asks.
  [[nodiscard]] static constexpr std::size_t next_capacity(std::size_t /*capacity*/, std::size_t needed) {
    return needed;
  }
};

/// The capacity doubles, so that appends cost amortised O(1).
struct geometric {
  /// As `growth_policy` asks.
  [[nodiscard]] static constexpr std::size_t next_capacity(std::size_t capacity, std::size_t needed) {
    return needed > 2 * capacity ? needed : 2 * capacity;
  }
};

/// Reserves address space for `max` elements a segment, and commits pages on use. Data never moves.
struct stable {
  /// `most` costs addresses and no memory, so it can be generous.
  constexpr explicit stable(std::size_t most) : max(most) {}

  std::size_t max;  ///< In elements. Exceeding it is a memory_error.
};

static_assert(growth_policy<exact> && growth_policy<geometric>);

}  // namespace growth

// A compiler quotes these lines to a program that makes a call which its policy lacks.
/// The policy whose windows have `all`, `offset` and `repartition`.
template <class G>
concept contiguous_growth = std::is_same_v<G, growth::fixed>;  // only growth::fixed keeps its segments back to back

/// The policy whose windows have `push`.
template <class G>
concept stable_growth = std::is_same_v<G, growth::stable>;  // only growth::stable never moves data, as push needs

/// A policy whose windows have `append`, `reserve` and `resize`.
template <class G>
concept growable = !contiguous_growth<G>;  // growth::fixed cannot grow: choose growth::geometric, exact or stable

/// What a window takes as its policy.
template <class G>
concept window_growth = growth_policy<std::conditional_t<contiguous_growth<G> || stable_growth<G>, growth::exact, G>>;

/// The type of `uninitialized`.
struct uninitialized_t {
  explicit uninitialized_t() = default;
};
/// As a last argument, leaves new elements as they are found.
inline constexpr uninitialized_t uninitialized{};

}  // namespace shmwin
