#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <shmwin/detail/base/bytewise.hpp>

// Floating-point values read and made as integers, which -ffast-math cannot assume to be finite or their zeros
// unsigned.
namespace shmwin::detail {

template <class T>
concept float_or_double = std::same_as<T, float> || std::same_as<T, double>;

/// The bits of a `float` or a `double`. A wider type is rounded first, which keeps its sign and whether it is a NaN.
template <std::floating_point T>
struct float_bits {
  using narrow = std::conditional_t<float_or_double<T>, T, double>;
  using word = std::conditional_t<std::same_as<T, float>, std::int32_t, std::int64_t>;

  static constexpr int fraction_width = std::numeric_limits<narrow>::digits - 1;
  static constexpr word sign = std::numeric_limits<word>::min();
  static constexpr word infinity = std::numeric_limits<word>::max() >> fraction_width << fraction_width;
  static constexpr word quiet_nan = infinity | word{1} << (fraction_width - 1);

  constexpr explicit float_bits(const T& x) : bits(std::bit_cast<word>(static_cast<narrow>(x))) {}

  /// The compiler never sees the value, so it cannot treat an infinity or a NaN as unreachable.
  static T value_of(word known) {
    const volatile word hidden = known;
    return static_cast<T>(std::bit_cast<narrow>(word{hidden}));
  }

  [[nodiscard]] constexpr word magnitude() const { return bits & ~sign; }
  [[nodiscard]] constexpr bool is_negative() const { return bits < 0; }
  [[nodiscard]] constexpr bool is_nan() const { return magnitude() > infinity; }
  [[nodiscard]] constexpr bool is_finite() const { return magnitude() < infinity; }

  word bits;
};

enum class extreme : std::uint8_t { least, greatest };

/// Whether `a` is strictly nearer to that extreme than `b`. For floating-point values this is the order of `minimum`
/// and `maximum` in IEEE 754-2019: a NaN beats every number, and -0 is below +0.
template <extreme Which, class T>
constexpr bool beats(const T& a, const T& b);

/// The same for pairs and tuples, by their first member that decides.
template <extreme Which, std::size_t I, class T>
constexpr bool member_beats(const T& a, const T& b) {
  if constexpr (I == std::tuple_size_v<T>) {
    return false;
  } else {
    if (beats<Which>(get<I>(a), get<I>(b))) return true;
    return !beats<Which>(get<I>(b), get<I>(a)) && member_beats<Which, I + 1>(a, b);
  }
}

template <extreme Which, class T>
constexpr bool beats(const T& a, const T& b) {
  if constexpr (has_bytewise_parts<T> && !std::is_trivially_copyable_v<T>) return member_beats<Which, 0>(a, b);
  const T& low = Which == extreme::least ? a : b;
  const T& high = Which == extreme::least ? b : a;
  if constexpr (std::floating_point<T>) {
    if (float_bits{a}.is_nan() || float_bits{b}.is_nan()) return !float_bits{b}.is_nan();
    const float_bits x{low};
    const float_bits y{high};
    if (x.is_negative() != y.is_negative()) return x.is_negative();
    if constexpr (float_or_double<T>) return x.is_negative() ? y.bits < x.bits : x.bits < y.bits;
  }
  return static_cast<bool>(low < high);
}

/// The one that beats the other, or `a` if neither does. For `float` and `double` it compares integer keys, so that
/// loops are vectorised. The keys are rotated by the number of NaNs of one sign, which puts all NaNs at the winning
/// end.
template <extreme Which, class T>
constexpr T extreme_of(const T& a, const T& b) {
  if constexpr (float_or_double<T>) {
    using word = float_bits<T>::word;
    using wrapping = std::make_unsigned_t<word>;
    constexpr wrapping nans = (wrapping{1} << float_bits<T>::fraction_width) - 1;
    constexpr wrapping rotation = Which == extreme::least ? nans : -nans;
    const auto flip = [](wrapping bits) {
      return bits ^ (-(bits >> (8 * sizeof bits - 1)) >> 1U);
    };  // negatives run backwards
    const auto x = static_cast<word>(flip(std::bit_cast<wrapping>(a)) + rotation);
    const auto y = static_cast<word>(flip(std::bit_cast<wrapping>(b)) + rotation);
    const word lower = y < x ? y : x;
    const word higher = x < y ? y : x;
    const word winner = Which == extreme::least ? lower : higher;
    return std::bit_cast<T>(flip(static_cast<wrapping>(winner) - rotation));
  } else {
    return beats<Which>(b, a) ? b : a;
  }
}

}  // namespace shmwin::detail
