#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include <shmwin/buffer.hpp>
#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/windows.hpp>
#include <shmwin/parcel.hpp>

namespace shmwin {

namespace detail {
struct growth_fixed_cannot_grow_so_use_growth_geometric;
struct push_needs_growth_stable_which_never_moves_data;
}  // namespace detail

/// Memory shared by the ranks of a node, with one segment for each.
///
/// A call marked collective is so over the node. Nothing changes until all ranks have entered it, it orders earlier
/// accesses to all the node's windows before later ones, and a usage_error or memory_error is thrown on every rank,
/// changing nothing. Unless the policy is `growth::stable`, a call that can resize invalidates spans.
/// Destruction is not collective: a segment stays readable until the last rank has destroyed the window.
template <shareable T, backend_policy Backend, window_growth Growth>
class window {
 public:
  using value_type = T;          ///< Of the elements.
  using backend_type = Backend;  ///< Of its communicator.
  using growth_type = Growth;    ///< Its policy.

  /// Has no segments.
  window() = default;

  /// Collective. The caller's segment gets `count` value-initialised elements; counts may differ and be 0.
  window(const comm<Backend>& c, std::size_t count, Growth growth = Growth{}, call_site site = call_site::current())
      : window(c, count, std::move(growth), &detail::value_initialise<T>, site) {}
  /// The same, leaving the elements as they are found.
  window(const comm<Backend>& c, std::size_t count, Growth growth, uninitialized_t /*tag*/,
         call_site site = call_site::current())
      : window(c, count, std::move(growth), detail::initialiser{}, site) {}
  /// The same, for a policy that needs no arguments.
  window(const comm<Backend>& c, std::size_t count, uninitialized_t tag, call_site site = call_site::current())
    requires std::default_initializable<Growth>
      : window(c, count, Growth{}, tag, site) {}

  /// The caller's segment.
  [[nodiscard]] std::span<T> local() { return table_ ? view(table_->own()) : std::span<T>{}; }
  /// The same, read-only.
  [[nodiscard]] std::span<const T> local() const { return table_ ? view(table_->own()) : std::span<T>{}; }

  /// A table look-up. Throws usage_error for a rank of another node.
  [[nodiscard]] std::span<T> segment(int rank, call_site site = call_site::current()) {
    return view(find(rank, "segment", site));
  }

  /// The same, read-only.
  [[nodiscard]] std::span<const T> segment(int rank, call_site site = call_site::current()) const {
    return view(find(rank, "segment", site));
  }

  /// The ranks that have a segment here, ascending.
  [[nodiscard]] std::span<const int> ranks() const { return table_ ? table_->ranks() : std::span<const int>{}; }

  /// Collective. Writes before it are seen after it.
  void sync(call_site site = call_site::current()) {
    growable<Growth> ? detail::sync_growable(table_.get(), site) : detail::sync_fixed(table_.get(), site);
  }

  /// All segments of the node, which lie back to back in rank order.
  [[nodiscard]] std::span<T> all()
    requires contiguous_growth<Growth>
  {
    return table_ ? std::span<T>{reinterpret_cast<T*>(table_->data()), table_->size()} : std::span<T>{};
  }
  /// The same, read-only.
  [[nodiscard]] std::span<const T> all() const
    requires contiguous_growth<Growth>
  {
    return const_cast<window&>(*this).all();
  }

  /// Where a rank's segment begins in `all()`.
  [[nodiscard]] std::size_t offset(int rank, call_site site = call_site::current()) const
    requires contiguous_growth<Growth>
  {
    const std::byte* const start = find(rank, "offset", site).data;
    return static_cast<std::size_t>(start - table_->data()) / sizeof(T);
  }

  /// Collective. Moves the boundaries and no data. The total may be anything up to the original.
  void repartition(std::size_t count, call_site site = call_site::current())
    requires contiguous_growth<Growth>
  {
    detail::repartition(table_.get(), count, site);
  }

  /// Collective, and one call with both forms of `append_to`. `elements` may lie in this window, and may be `{}`.
  template <buffer_of<T> Buffer = std::initializer_list<T>>
  void append(const Buffer& elements, call_site site = call_site::current())
    requires growable<Growth>
  {
    append_to(table_ ? table_->own_rank() : 0, elements, site);
  }

  /// Appends to any segment of the node. What several ranks append to one lands in rank order.
  template <buffer_of<T> Buffer = std::initializer_list<T>>
  void append_to(int rank, const Buffer& elements, call_site site = call_site::current())
    requires growable<Growth>
  {
    detail::raw_parcel one{rank, {}};
    const auto list = [&] { return one.bytes = detail::bytes_of(detail::elements<T>(elements)), std::span{&one, 1}; };
    detail::append(table_.get(), list, site);
  }

  /// Appends to several segments. One rank's parcels for the same segment land in the order given.
  template <parcels_of<T> Parcels = std::initializer_list<parcel<T>>>
  void append_to(Parcels&& parcels, call_site site = call_site::current())
    requires growable<Growth>
  {
    detail::small_vector<detail::raw_parcel> list;
    for (const parcel<T>& p : parcels) list.push_back(detail::raw_parcel{p.rank, detail::bytes_of(p.data)});
    detail::append(table_.get(), [&] { return std::span{list}; }, site);
  }

  /// Not collective: any ranks and threads may push to a segment at once, between the window's collective calls. Each
  /// push lands in one piece, and the window's next collective call shows it. An error is the caller's alone.
  template <buffer_of<T> Buffer = std::initializer_list<T>>
  void push(int rank, const Buffer& elements, call_site site = call_site::current())
    requires stable_growth<Growth>
  {
    const auto bytes = [&] { return detail::bytes_of(detail::elements<T>(elements)); };
    detail::push(table_.get(), rank, detail::as_call(operation::push, site, bytes), site);
  }

  /// Collective. Gives the caller's segment pages for `count` elements.
  void reserve(std::size_t count, call_site site = call_site::current())
    requires growable<Growth>
  {
    detail::reserve(table_.get(), count, site);
  }

  /// Collective. New elements are value-initialised. The capacity does not shrink.
  void resize(std::size_t count, call_site site = call_site::current())
    requires growable<Growth>
  {
    detail::resize(table_.get(), count, &detail::value_initialise<T>, site);
  }
  /// The same, leaving new elements as they are found.
  void resize(std::size_t count, uninitialized_t /*tag*/, call_site site = call_site::current())
    requires growable<Growth>
  {
    detail::resize(table_.get(), count, nullptr, site);
  }

  /// Collective. Gives the system the pages beyond each segment's size, and those that the node has kept for reuse.
  void shrink_to_fit(call_site site = call_site::current())
    requires growable<Growth>
  {
    detail::shrink_to_fit(table_.get(), site);
  }

  /// How many elements the caller's segment can hold without moving.
  [[nodiscard]] std::size_t capacity() const
    requires growable<Growth>
  {
    return table_ ? table_->capacity() : 0;
  }

  /// \cond
  // As in dispatch/detail/mistakes.hpp, these put the cause in the compiler's first line.
  template <class... Arguments>
    requires contiguous_growth<Growth>
  detail::growth_fixed_cannot_grow_so_use_growth_geometric append(Arguments&&...) = delete;
  template <class... Arguments>
    requires contiguous_growth<Growth>
  detail::growth_fixed_cannot_grow_so_use_growth_geometric append_to(Arguments&&...) = delete;
  template <class... Arguments>
    requires contiguous_growth<Growth>
  detail::growth_fixed_cannot_grow_so_use_growth_geometric reserve(Arguments&&...) = delete;
  template <class... Arguments>
    requires contiguous_growth<Growth>
  detail::growth_fixed_cannot_grow_so_use_growth_geometric resize(Arguments&&...) = delete;
  template <class... Arguments>
    requires(!stable_growth<Growth>)
  detail::push_needs_growth_stable_which_never_moves_data push(Arguments&&...) = delete;
  /// \endcond

 private:
  friend detail::access;
  window(const comm<Backend>& c, std::size_t count, Growth growth, detail::initialiser initialise, call_site site) {
    const detail::comm_view* const ranks = detail::access::view_of(c);
    if constexpr (growable<Growth>) {
      growth_ = std::make_unique<Growth>(std::move(growth));
      table_ = detail::make_growable(ranks, detail::kind_of<T>, count, detail::rule_of(*growth_), initialise, site);
    } else {
      table_ = detail::make_fixed(ranks, detail::kind_of<T>, count, initialise, site);
    }
  }

  static std::span<T> view(const detail::segment& s) { return {reinterpret_cast<T*>(s.data), s.size}; }

  [[nodiscard]] const detail::segment& find(int rank, const char* call, call_site site) const {
    const detail::segment* const found = table_ ? table_->find_quickly(rank) : nullptr;
    return found != nullptr ? *found : detail::find_segment(table_.get(), rank, call, site);
  }

  std::unique_ptr<Growth> growth_;  // the table refers to it
  std::unique_ptr<detail::segment_table> table_;
};

/// Collective over the node. Makes a window without naming its backend.
template <shareable T, backend_policy Backend, window_growth Growth = growth::fixed>
[[nodiscard]] window<T, Backend, Growth> make_window(const comm<Backend>& c, std::size_t count,
                                                     Growth growth = Growth{}, call_site site = call_site::current()) {
  return {c, count, std::move(growth), site};
}

/// The same, leaving the elements as they are found.
template <shareable T, backend_policy Backend, window_growth Growth>
[[nodiscard]] window<T, Backend, Growth> make_window(const comm<Backend>& c, std::size_t count, Growth growth,
                                                     uninitialized_t tag, call_site site = call_site::current()) {
  return {c, count, std::move(growth), tag, site};
}

/// The same, for a fixed window.
template <shareable T, backend_policy Backend>
[[nodiscard]] window<T, Backend> make_window(const comm<Backend>& c, std::size_t count, uninitialized_t tag,
                                             call_site site = call_site::current()) {
  return {c, count, tag, site};
}

/// \cond
template <class T, class... Arguments>
  requires(!shareable<T>)
detail::elements_must_be_trivially_copyable_and_not_const_or_pointers_or_views make_window(Arguments&&...) = delete;
/// \endcond

}  // namespace shmwin
