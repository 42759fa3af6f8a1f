#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <utility>

#include <shmwin/grid.hpp>
#include <shmwin/halo.hpp>
#include <shmwin/parcel.hpp>

namespace shmwin {

namespace detail {

template <class Parcel>
inline constexpr bool is_parcel_of_indices = false;
template <std::integral Index>
inline constexpr bool is_parcel_of_indices<parcel<Index>> = true;

}  // namespace detail

/// A range of `parcel{owner, indices}`, with indices of any integer type.
template <class Range>
concept wanted_indices =
    std::ranges::input_range<Range> && detail::is_parcel_of_indices<std::ranges::range_value_t<Range>>;

namespace detail {

/// `places` is null if the ghosts lie back to back.
template <class T, class B, class Wanted, class Places>
halo<T, B> make_halo_by_indices(const comm<B>& c, Wanted& wanted, Places* places, call_site site) {
  const auto list = [&](function_ref<void(const ghost_run&)> add) {
    std::ranges::iterator_t<Places&> place{};
    const auto place_count = places != nullptr ? std::ranges::distance(*places) : 0;
    if (places != nullptr) place = std::ranges::begin(*places);
    std::int64_t ghosts = 0;
    for (const auto& [owner, indices] : wanted) {
      ghost_run run{owner, 0, 0, 0};
      for (const auto index : indices) {
        const ghost_run next{owner, static_cast<std::int64_t>(index),
                             ghosts < place_count ? static_cast<std::int64_t>(*place++) : ghosts, 1};
        const auto follows = [&](std::int64_t a, std::int64_t b) {
          return a >= 0 && b >= a && std::cmp_equal(b - a, run.count);
        };
        follows(run.index, next.index) && follows(run.place, next.place) ? void(++run.count)
                                                                         : add(std::exchange(run, next));
        ++ghosts;
      }
      add(run);
    }
    if (places != nullptr && ghosts != place_count)
      raise<usage_error>({"there are ", place_count, " places for ", ghosts, " ghosts"});
  };
  return halo<T, B>{make_halo(access::view_of(c), halo_element_of<T>, list, places != nullptr, site)};
}

}  // namespace detail

/// Collective. The caller gets a ghost for each index in `wanted`, in that order. An index counts elements of the
/// array that its owner passes. Owners and indices may repeat, and the caller may be an owner. A bad owner, index or
/// place on any rank is a usage_error on all.
template <shareable T, backend_policy B, wanted_indices Wanted = std::initializer_list<parcel<int>>>
[[nodiscard]] halo<T, B> make_halo(const comm<B>& c, Wanted&& wanted, call_site site = call_site::current()) {
  return detail::make_halo_by_indices<T>(c, wanted, static_cast<std::span<int>*>(nullptr), site);
}

/// The same, with ghost `k` at `places[k]` of the caller's array. No two may have one place.
template <shareable T, backend_policy B, wanted_indices Wanted = std::initializer_list<parcel<int>>,
          integer_range Places = std::initializer_list<int>>
[[nodiscard]] halo<T, B> make_halo(const comm<B>& c, Wanted&& wanted, Places&& places,
                                   call_site site = call_site::current()) {
  return detail::make_halo_by_indices<T>(c, wanted, &places, site);
}

/// The first form, for a braced list of parcels.
template <shareable T, backend_policy B, std::integral Index>
[[nodiscard]] halo<T, B> make_halo(const comm<B>& c, std::initializer_list<parcel<Index>> wanted,
                                   call_site site = call_site::current()) {
  return make_halo<T>(c, std::span{wanted}, site);
}

/// The second form, for a braced list of parcels.
template <shareable T, backend_policy B, std::integral Index, integer_range Places = std::initializer_list<int>>
[[nodiscard]] halo<T, B> make_halo(const comm<B>& c, std::initializer_list<parcel<Index>> wanted, Places&& places,
                                   call_site site = call_site::current()) {
  return make_halo<T>(c, std::span{wanted}, places, site);
}

/// The type of `faces_only`.
struct faces_only_t {
  explicit faces_only_t() = default;
};
/// Leaves out the ghosts at a block's edges and corners, which a star-shaped stencil does not read.
inline constexpr faces_only_t faces_only{};

/// Collective. For fields that are one row-major array of `g.extents()`. Ghosts beyond an edge of the box that is not
/// periodic are left alone.
template <shareable T, backend_policy B, std::size_t N>
[[nodiscard]] halo<T, B> make_halo(const comm<B>& c, const grid<N>& g, call_site site = call_site::current()) {
  return halo<T, B>{detail::make_halo(detail::access::view_of(c), detail::halo_element_of<T>, detail::access::cut_of(g),
                                      false, site)};
}

/// The same for the faces alone.
template <shareable T, backend_policy B, std::size_t N>
[[nodiscard]] halo<T, B> make_halo(const comm<B>& c, const grid<N>& g, faces_only_t /*tag*/,
                                   call_site site = call_site::current()) {
  return halo<T, B>{
      detail::make_halo(detail::access::view_of(c), detail::halo_element_of<T>, detail::access::cut_of(g), true, site)};
}

}  // namespace shmwin
