#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include <shmwin/detail/base/float_bits.hpp>

namespace shmwin::detail {

/// A fixed-point number wide enough to add values of `Wide` without rounding. Bit 0 is worth the least subnormal.
/// Its words hold 32-bit digits and room for carries, so that the sum of several is the integer sum of their words.
template <std::floating_point Wide>
class accumulator {
  using limits = std::numeric_limits<Wide>;
  static constexpr int lowest_exponent = limits::min_exponent - limits::digits;
  static constexpr std::size_t digits = (limits::max_exponent - lowest_exponent + 96) / 32 + 1;

 public:
  /// What cannot be added is counted, in the words after the digits.
  enum special : std::uint8_t { not_a_number, plus_infinity, minus_infinity, only_minus_zeros, other_terms, specials };

  [[nodiscard]] std::span<std::int64_t> words() { return words_; }
  void count(special what) { ++words_[digits + what]; }

  /// Adds `magnitude` times 2 to the power of `position`, in units of bit 0.
  void add(std::uint64_t magnitude, std::size_t position, bool negative) {
    const std::uint64_t low = (magnitude & mask) << position % 32;
    const std::uint64_t high = (magnitude >> 32U) << position % 32;
    const std::int64_t sign = negative ? -1 : 1;
    words_[position / 32] += sign * static_cast<std::int64_t>(low & mask);
    words_[position / 32 + 1] += sign * static_cast<std::int64_t>((low >> 32U) + (high & mask));
    words_[position / 32 + 2] += sign * static_cast<std::int64_t>(high >> 32U);
    if (++additions_ % (1U << 28U) == 0) carry();
  }

  /// Counts an infinity or a NaN.
  template <class T>
  void count(float_bits<T> term) {
    if (term.is_nan()) return count(not_a_number);
    count(term.is_negative() ? minus_infinity : plus_infinity);
  }

  /// Any value, by arithmetic alone.
  void add(long double term) {
    if (const volatile auto narrow = static_cast<double>(term); !float_bits{double{narrow}}.is_finite()) {
      const volatile long double tiny = std::numeric_limits<long double>::min();
      const volatile auto scaled = static_cast<double>(term * tiny);  // finite if the term is only large
      if (const float_bits bits{double{scaled}}; !bits.is_finite()) return count(bits);
    }
    int exponent = 0;
    long double rest = __builtin_fabsl(__builtin_frexpl(term, &exponent));
    for (int position = exponent - lowest_exponent; rest != 0;) {
      const int bits = std::min(position, 32);
      rest *= static_cast<long double>(std::uint64_t{1} << bits);
      const auto piece = static_cast<std::uint64_t>(rest);
      rest -= static_cast<long double>(piece);
      add(piece, static_cast<std::size_t>(position -= bits), term < 0);
    }
  }

  /// Leaves every digit but the last from 0 to 2^32 - 1.
  void carry() {
    for (std::size_t i = 0; i + 1 < digits; ++i) {
      words_[i + 1] += words_[i] >> 32;
      words_[i] &= static_cast<std::int64_t>(mask);
    }
  }

  /// The nearest `T`, with ties to even. Uses up the accumulator.
  template <std::floating_point T>
  T round() {
    using target = std::numeric_limits<T>;
    using bits = float_bits<T>;
    if (has(not_a_number) || (has(plus_infinity) && has(minus_infinity))) return bits::value_of(bits::quiet_nan);
    if (has(plus_infinity) || has(minus_infinity)) return with_sign<T>(bits::infinity, has(minus_infinity));
    carry();
    const bool negative = words_[digits - 1] < 0;
    if (negative) {
      for (std::int64_t& digit : words().first(digits)) digit = -digit;
      carry();
    }
    std::size_t used = digits;
    while (used > 0 && words_[used - 1] == 0) --used;
    if (used == 0) return with_sign<T>(0, has(only_minus_zeros) && !has(other_terms));

    const int top = static_cast<int>(32 * used) - std::countl_zero(static_cast<std::uint32_t>(words_[used - 1]));
    constexpr int least_subnormal = target::min_exponent - target::digits - lowest_exponent;
    const int last = std::max(top - target::digits, least_subnormal);
    long double kept = 0;
    for (int end = top; end > last;) {
      const int start = std::max(last, (end - 1) / 32 * 32);
      kept = kept * static_cast<long double>(std::uint64_t{1} << (end - start)) +
             static_cast<long double>(bits_from(start));
      end = start;
    }
    if (last > 0 && bit(last - 1) && (bit(last) || any_below(last - 1))) kept += 1;
    if (top + lowest_exponent > target::max_exponent) return with_sign<T>(bits::infinity, negative);
    if constexpr (float_or_double<T>) {  // by its bits, since the processor may be set to flush subnormals
      using word = bits::word;
      return with_sign<T>((word{last - least_subnormal} << bits::fraction_width) + static_cast<word>(kept), negative);
    } else {
      return static_cast<T>(__builtin_ldexpl(negative ? -kept : kept, last + lowest_exponent));
    }
  }

 private:
  static constexpr std::uint64_t mask = 0xffffffffU;

  template <class T>
  static T with_sign(float_bits<T>::word magnitude, bool negative) {
    return float_bits<T>::value_of(negative ? magnitude | float_bits<T>::sign : magnitude);
  }

  [[nodiscard]] bool has(special what) const { return words_[digits + what] != 0; }
  [[nodiscard]] std::int64_t digit_of(int position) const { return words_[static_cast<std::size_t>(position / 32)]; }
  [[nodiscard]] std::int64_t bits_from(int position) const { return digit_of(position) >> position % 32; }
  [[nodiscard]] bool bit(int position) const { return bits_from(position) % 2 != 0; }
  [[nodiscard]] bool any_below(int position) const {
    return bits_from(position) << position % 32 != digit_of(position) ||
           std::any_of(words_.begin(), words_.begin() + position / 32, [](std::int64_t digit) { return digit != 0; });
  }

  std::array<std::int64_t, digits + specials> words_{};
  std::size_t additions_ = 0;
};

}  // namespace shmwin::detail
