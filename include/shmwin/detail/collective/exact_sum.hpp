#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/algorithm/double_adder.hpp>
#include <shmwin/detail/collective/execute.hpp>

namespace shmwin::detail {

/// Each rank adds its terms in an `accumulator`, and the ranks add those as integers.
template <std::floating_point T>
T sum_exactly(const comm_state& comm, std::span<const T> terms, call_site site) {
  using total_type = accumulator<std::common_type_t<T, double>>;
  const observed scope{comm, operation::exact_sum, site, {.bytes = terms.size_bytes()}};
  total_type total;
  if constexpr (float_or_double<T>) {
    double_adder{total}.add_all(terms);
  } else {
    for (const T term : terms) total.add(term);
  }
  const auto is_minus_zero = [](const T& term) { return float_bits{term}.bits == float_bits<T>::sign; };
  if (!terms.empty())
    total.count(std::ranges::all_of(terms, is_minus_zero) ? total_type::only_minus_zeros : total_type::other_terms);
  total.carry();

  call what = comm.call_of(operation::exact_sum, site);
  what.element = &label_of<T>;
  std::byte* const words = bytes_of(total.words()).data();
  perform(comm, what, [&] {
    wait_for_task(comm, reduction{words, words, total.words().size(), builtin_combiner<std::int64_t, op::sum_t>});
  });
  return total.template round<T>();
}

}  // namespace shmwin::detail
