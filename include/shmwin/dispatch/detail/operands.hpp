#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include <shmwin/blocks.hpp>
#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/collectives.hpp>
#include <shmwin/dispatch/detail/sink.hpp>
#include <shmwin/dispatch/request.hpp>

namespace shmwin::detail {

// A collective's typed arguments are held as operands. Those have `erased<Kind>(view, root, site)`, which gives the
// core's arguments and may throw usage_error, and a `sink`.

/// How a request holds an input, given as deduced from a forwarding reference.
template <class In>
using kept =
    std::conditional_t<handle<In> || (value<std::remove_cvref_t<In>> && !is_blocks<In>), std::remove_cvref_t<In>, In>;

/// A member of this type refers to the program's elements, and does not keep them alive.
template <class Member>
concept borrowed = std::is_lvalue_reference_v<Member> || std::ranges::borrowed_range<Member>;

template <class Sink>
concept borrowed_sink = borrowed<decltype(Sink::out)>;

template <class T>
erased_buffer erased(std::span<T> all, index_order order = index_order::flat) {
  return {bytes_of(all).data(), all.size(), order};
}

/// The arguments that all collectives have. A rank does not look at a buffer that it ignores.
template <operation Kind, class In, class Sink>
[[gnu::always_inline]] inline void erase_buffers(collective_args& a, const comm_view& view, In& in, Sink& sink) {
  if (!only_root_sends(Kind) || a.root == view.rank) a.in = erased(elements<typename Sink::element>(in), order_of(in));
  if (only_root_receives(Kind) && a.root != view.rank) return;
  std::size_t length = a.in.count;
  if (Kind == operation::gather || Kind == operation::allgather) length *= index(view.rank_count);
  if (Kind == operation::reduce_scatter) length /= index(view.rank_count);
  a.out = erased(sink.room(length));
  if constexpr (requires { sink.out; }) a.out.order = order_of(sink.out);
}

/// Those of a call that moves equal blocks.
template <class In, class Sink>
struct transfer_operands {
  static constexpr bool only_borrows = borrowed<In> && borrowed_sink<Sink>;

  template <operation Kind>
  transfer_args erased(const comm_view& view, int root, call_site site) {
    transfer_args a{Kind, root, site, kind_of<typename Sink::element>};
    erase_buffers<Kind>(a, view, in, sink);
    return a;
  }

  In in;
  Sink sink;
};

template <class Operands>
struct kept_on_heap final : kept_operands {
  /// They are made in place, so that a large value among them never lies on the stack.
  template <class... Members>
  explicit kept_on_heap(Members&&... members) : operands{std::forward<Members>(members)...} {}

  Operands operands;
};

}  // namespace shmwin::detail
