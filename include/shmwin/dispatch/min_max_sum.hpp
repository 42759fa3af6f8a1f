#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// What `min_max_sum` finds. Values are ordered as by `op::min` and `op::max`, and ties go to the lowest rank.
template <class T>
struct summary {
  T min;         ///< The least value.
  T max;         ///< The greatest.
  T sum;         ///< With the bits that `allreduce` gives.
  int min_rank;  ///< Who has the least.
  int max_rank;  ///< Who has the greatest.

  /// Compares all members.
  bool operator==(const summary&) const = default;
};

namespace detail {

struct merge_summaries {
  static constexpr std::string_view shmwin_name{};

  template <class T>
  summary<T> operator()(const summary<T>& a, const summary<T>& b) const {
    const bool lower =
        b.min_rank < a.min_rank ? !beats<extreme::least>(a.min, b.min) : beats<extreme::least>(b.min, a.min);
    const bool higher =
        b.max_rank < a.max_rank ? !beats<extreme::greatest>(a.max, b.max) : beats<extreme::greatest>(b.max, a.max);
    return {lower ? b.min : a.min, higher ? b.max : a.max, op::sum(a.sum, b.sum), lower ? b.min_rank : a.min_rank,
            higher ? b.max_rank : a.max_rank};
  }
};

template <class T>
inline constexpr bool commutative<merge_summaries, summary<T>> = std::is_arithmetic_v<T>;

/// The output is filled with the rank's own summaries, and reduced in place.
template <class In, class Sink>
struct min_max_sum_operands {
  using element = decltype(Sink::element::sum);
  static constexpr bool only_borrows = false;
  static constexpr element_kind summary_kind{sizeof(summary<element>), alignof(summary<element>), &label_of<element>};

  template <operation Kind>
  reduction_args erased(const comm_view& view, int root, call_site site) {
    const auto terms = elements<element>(in);
    const std::span out = sink.room(terms.size());
    require_length(out.size(), terms.size());
    require_apart(bytes_of(terms), bytes_of(out));
    for (std::size_t i = 0; i < out.size(); ++i)
      ::new (&out[i]) summary<element>{terms[i], terms[i], terms[i], view.rank, view.rank};
    reduction_args a{Kind, root, site, summary_kind};
    a.in = detail::erased(out, order_of(in));
    a.out = detail::erased(out);
    a.op = &builtin_combiner<summary<element>, merge_summaries>;
    if constexpr (requires { sink.out; }) a.out.order = order_of(sink.out);
    a.terms = &(input = bytes_of(terms));
    return a;
  }

  In in;
  Sink sink;
  byte_span input = byte_span();
};

template <class In, class Sink>
struct operands_for<operation::min_max_sum, In, Sink> : std::type_identity<min_max_sum_operands<In, Sink>> {};

template <class In>
using summary_sink = std::conditional_t<value<std::remove_cvref_t<In>> && !adapted<In>,
                                        as_value<summary<element_t<In>>, false>, as_vector<summary<element_t<In>>>>;

template <class In>
concept summable = buffer<In> && takes_whole<op::sum_t, element_t<In>> && takes_whole<op::min_t, element_t<In>>;

template <class In, class Out>
concept summable_into = summable<In> && std::same_as<element_t<Out>, summary<element_t<In>>>;

}  // namespace detail

/// For each element, the least and the greatest over the ranks, who has them, and the sum, in one pass.
/// `out` is a buffer of `summary`.
template <backend_policy B, output Out, detail::summable_into<Out> In>
void min_max_sum(const comm<B>& c, const In& in, Out&& out, call_site site = call_site::current()) {
  detail::execute<operation::min_max_sum>(c, site, detail::everyone, in, detail::to(out));
}

/// The same, returned: a `summary` for a value, and a `std::vector` of them for a range.
template <backend_policy B, detail::summable In>
[[nodiscard]] auto min_max_sum(const comm<B>& c, const In& in, call_site site = call_site::current()) {
  return detail::execute<operation::min_max_sum>(c, site, detail::everyone, in, detail::summary_sink<In>{});
}

/// The non-blocking form.
template <backend_policy B, output Out, detail::summable_into<Out> In>
[[nodiscard]] request<> imin_max_sum(const comm<B>& c, In&& in, Out&& out, call_site site = call_site::current()) {
  return detail::launch<operation::min_max_sum>(c, site, detail::everyone, std::forward<In>(in), detail::to(out));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, detail::summable In>
[[nodiscard]] auto imin_max_sum(const comm<B>& c, In&& in, call_site site = call_site::current()) {
  return detail::launch<operation::min_max_sum>(c, site, detail::everyone, std::forward<In>(in),
                                                detail::summary_sink<In>{});
}

}  // namespace shmwin
