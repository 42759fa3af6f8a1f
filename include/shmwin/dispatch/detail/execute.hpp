#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <shmwin/dispatch/detail/ragged_operands.hpp>
#include <shmwin/dispatch/detail/reduction_operands.hpp>

namespace shmwin::detail {

// The two forms of every collective. They take its input, its sink, and for a reduction its operation and initial
// value.

template <operation Kind, class In, class Sink, class... Rest>
struct operands_for : std::type_identity<reduction_operands<In, Sink, std::decay_t<Rest>...>> {};

template <class In, class Sink, class Op, class Initial>
struct operands_for<operation::exclusive_scan, In, Sink, Op, Initial>
    : std::type_identity<exclusive_scan_operands<In, Sink, std::decay_t<Op>>> {};

/// A `scatter` that returns its result must send the length, as a `v` call does.
template <operation Kind, class In, class Sink>
struct operands_for<Kind, In, Sink> : std::conditional<(Kind >= operation::gatherv || (Kind == operation::scatter && !requires(Sink s) {
  s.out; })),
    ragged_operands<In, Sink>, transfer_operands<In, Sink>> {};

template <operation Kind, bool Nonblocking, class Operands>
[[gnu::always_inline]] inline decltype(auto) erase_or_refuse(const comm_view* view, Operands& operands, int root,
                                                             call_site site) try {
  return operands.template erased<Kind>(checked(view), root, site);
} catch (const usage_error&) {
  refuse<Nonblocking>(view, Kind, site);
}

/// Makes the blocking call.
template <operation Kind, class B, class In, class Sink, class... Rest>
auto execute(const comm<B>& c, call_site site, int root, In& in, Sink sink, Rest&&... rest) {
  typename operands_for<Kind, In&, Sink, Rest...>::type operands{in, std::move(sink), std::forward<Rest>(rest)...};
  execute<Kind>(access::view_of(c), erase_or_refuse<Kind, false>(access::view_of(c), operands, root, site));
  return operands.sink.result();
}

/// Starts the non-blocking call.
template <operation Kind, class B, class In, class Sink, class... Rest>
auto launch(const comm<B>& c, call_site site, int root, In&& in, Sink sink, Rest&&... rest) {
  using operands = operands_for<Kind, kept<In>, Sink, Rest...>::type;
  using result = decltype(sink.result());
  const auto start = [&](operands& o) {
    return launch<Kind>(access::view_of(c), erase_or_refuse<Kind, true>(access::view_of(c), o, root, site));
  };
  if constexpr (operands::only_borrows) {
    operands local{std::forward<In>(in), std::move(sink), std::forward<Rest>(rest)...};
    return request<>{start(local)};
  } else {
    auto owner =
        std::make_unique<kept_on_heap<operands>>(std::forward<In>(in), std::move(sink), std::forward<Rest>(rest)...);
    request_core started = start(owner->operands);
    started.kept = std::move(owner);
    if constexpr (std::is_void_v<result>) {
      return request<>{std::move(started)};
    } else {
      return request<result>{std::move(started), [](kept_operands& o) {
                               return static_cast<kept_on_heap<operands>&>(o).operands.sink.result();
                             }};
    }
  }
}

/// The sink of the caller's buffer or blocks. It refers to an lvalue, copies a handle and owns other rvalues.
template <class Out>
into<borrowed_or_owned<Out>> to(Out&& out) {
  return {std::forward<Out>(out)};
}

}  // namespace shmwin::detail
