#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <shmwin/detail/algorithm/accumulator.hpp>
#include <shmwin/detail/base/unroll.hpp>

namespace shmwin::detail {

/// Adds floats and doubles by their bits.
class double_adder {
 public:
  explicit double_adder(accumulator<double>& total) : total_(total) {}

  /// Many terms are first added up in one integer for each sign and exponent, which takes no shifting. Neighbours go
  /// to different sets of bins, since they often have one exponent and would each wait for the other's store.
  template <class T>
  void add_all(std::span<const T> terms) {
    constexpr std::size_t fewest_binned = 4096;  // pays for clearing and emptying the bins
    constexpr std::size_t sets = 4;
    constexpr std::size_t set_size = 4096 + 8;  // the padding keeps the sets off each other's cache sets
    std::size_t i = 0;
    if (terms.size() >= fewest_binned) {
      std::vector<std::uint64_t> bins(sets * set_size);
      for (; i + sets <= terms.size(); i += sets) {
        SHMWIN_UNROLL
        for (std::size_t set = 0; set < sets; ++set) {
          const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(terms[i + set]));
          std::uint64_t& bin = bins[set * set_size + (bits >> 52U)];
          if (__builtin_add_overflow(bin, (bits & fraction) | one, &bin)) [[unlikely]]
            add_carry(bits >> 52U);
        }
      }
      for (std::size_t bin = 0; bin < bins.size(); ++bin) {
        if (bins[bin] != 0) add_bin(bins[bin], bin % set_size);
      }
    }
    for (const T& term : terms.first(saw_odd_ ? i : 0)) {
      if (is_odd(std::bit_cast<std::uint64_t>(static_cast<double>(term)) >> 52U)) add_one(term);
    }
    for (const T& term : terms.subspan(i)) add_one(term);
  }

 private:
  static constexpr std::uint64_t one = std::uint64_t{1} << 52U;
  static constexpr std::uint64_t fraction = one - 1;

  /// Zeros, subnormals, infinities and NaNs have no leading one. Their bins are dropped, and they get a second pass.
  static bool is_odd(std::size_t bin) { return (bin + 1) % 2048 <= 1; }

  void add_bin(std::uint64_t sum, std::size_t bin, std::size_t shift = 0) {
    if (is_odd(bin)) {
      saw_odd_ = true;
    } else {
      total_.add(sum, bin % 2048 - 1 + shift, bin >= 2048);
    }
  }

  [[gnu::noinline]] void add_carry(std::size_t bin) { add_bin(1, bin, 64); }

  /// A subnormal `float` is not widened, since the processor may be set to read it as zero.
  template <class T>
  void add_one(const T& term) {
    using limits = std::numeric_limits<T>;
    using wide = std::numeric_limits<double>;
    constexpr int least_subnormal = limits::min_exponent - limits::digits - (wide::min_exponent - wide::digits);
    const float_bits own{term};
    if (!own.is_finite()) return total_.count(own);
    if (own.magnitude() >> own.fraction_width == 0)
      return total_.add(static_cast<std::uint64_t>(own.magnitude()), least_subnormal, own.is_negative());
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(term));
    add_bin((bits & fraction) | one, bits >> 52U);
  }

  accumulator<double>& total_;
  bool saw_odd_ = false;
};

}  // namespace shmwin::detail
