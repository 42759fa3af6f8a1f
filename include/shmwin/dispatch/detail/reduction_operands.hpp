#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <shmwin/detail/base/value_hash.hpp>
#include <shmwin/dispatch/detail/operands.hpp>
#include <shmwin/op.hpp>

namespace shmwin::detail {

/// The operands of a reduction or an inclusive scan.
template <class In, class Sink, class Op>
struct reduction_operands {
  using element = Sink::element;
  static constexpr bool only_borrows = borrowed<In> && borrowed_sink<Sink> && builtin_op<Op>;

  template <operation Kind>
  reduction_args erased(const comm_view& view, int root, call_site site) {
    reduction_args a{Kind, root, site, kind_of<element>};
    if constexpr (builtin_op<Op>) {
      a.op = &builtin_combiner<element, Op>;
    } else {
      a.op = &(erased_op = combiner::of<element>(std::addressof(op)));
    }
    erase_buffers<Kind>(a, view, in, sink);
    return a;
  }

  In in;
  Sink sink;
  Op op;
  [[no_unique_address]] std::conditional_t<builtin_op<Op>, Op, combiner> erased_op{};
};

template <class From, class To>
concept castable_to = requires(const From& from) { static_cast<To>(from); };

template <class In, class Sink, class Op>
struct exclusive_scan_operands : reduction_operands<In, Sink, Op> {
  using element = Sink::element;
  static constexpr bool only_borrows = false;

  template <class Input, class Initial>
  exclusive_scan_operands(Input&& input, Sink out, Op op, const Initial& given)
      : reduction_operands<In, Sink, Op>{std::forward<Input>(input), std::move(out), std::move(op)} {
    ::new (initial.data()) element(static_cast<element>(given));
  }

  template <operation Kind>
  reduction_args erased(const comm_view& view, int root, call_site site) {
    reduction_args a = reduction_operands<In, Sink, Op>::template erased<Kind>(view, root, site);
    a.initial = initial.data();
    a.hash_initial = [](const std::byte* bytes, bool is_portable) {
      const element& value = *std::launder(reinterpret_cast<const element*>(bytes));
      return is_portable ? hash_value<true>(0, value) : hash_value<false>(0, value);
    };
    return a;
  }

  value_room<element> initial;
};

}  // namespace shmwin::detail
