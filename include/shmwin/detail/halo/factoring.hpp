#pragma once

#include <cstddef>
#include <span>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/small_vector.hpp>

namespace shmwin::detail {

/// The `count` factors of `product` that cost least, among those for which `fits(position, factor)` holds; or none.
/// Of equal ones, it takes those with the large factors first.
inline small_vector<std::size_t> best_factors(std::size_t product, std::size_t count,
                                              function_ref<bool(std::size_t, std::size_t)> fits,
                                              function_ref<double(std::span<const std::size_t>)> cost) {
  small_vector<std::size_t> divisors;
  for (std::size_t d = product; d > 0; --d) {
    if (product % d == 0) divisors.push_back(d);
  }
  small_vector<std::size_t> factors(count);
  small_vector<std::size_t> best;
  double least = 0;
  const auto search = [&](const auto& self, std::size_t position, std::size_t rest) -> void {
    if (position == count) {
      // Sums in another order may differ in their last bits, also between two compilers.
      const double now = cost(factors);
      if (best.empty() || now < least * (1 - 1e-9)) best = factors, least = now;
      return;
    }
    for (const std::size_t d : divisors) {
      const bool divides = position + 1 == count ? rest == d : rest % d == 0;
      if (!divides || !fits(position, d)) continue;
      factors[position] = d;
      self(self, position + 1, rest / d);
    }
  };
  search(search, 0, product);
  return best;
}

}  // namespace shmwin::detail
