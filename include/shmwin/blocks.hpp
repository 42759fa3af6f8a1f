#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>
#include <vector>

#include <shmwin/buffer.hpp>
#include <shmwin/parcel.hpp>

namespace shmwin {

/// Counts or offsets, in elements, one for each rank.
template <class Range>
concept integer_range = std::ranges::forward_range<Range&> && std::integral<std::ranges::range_value_t<Range&>>;

/// Stands for offsets that are left out.
struct back_to_back {};

/// A buffer cut into one block for each rank, as the input or the output of a `v` call. Offsets may leave gaps and
/// come in any order. It refers to lvalues and owns rvalues; counts and offsets are read when the call is made.
template <buffer Range, integer_range Counts, class Offsets = back_to_back>
  requires integer_range<Offsets> || std::same_as<Offsets, back_to_back>
struct blocks {
  Range range;                  ///< The elements of all blocks.
  Counts counts;                ///< The length of each rank's block.
  Offsets offsets = Offsets();  ///< Where each begins in `range`.
};

namespace detail {

/// Handles are copied, so that a named span need not outlive a request.
template <class T>
using borrowed_or_owned = std::conditional_t<handle<T>, std::remove_cvref_t<T>, T>;

}  // namespace detail

/// Borrows lvalues and spans, and owns rvalue containers. Counts may be a braced list.
template <class Range, class Counts = std::vector<std::size_t>>
blocks(Range&&, Counts&&) -> blocks<detail::borrowed_or_owned<Range>, Counts>;

/// The same with offsets.
template <class Range, class Counts = std::vector<std::size_t>, class Offsets = std::vector<std::size_t>>
blocks(Range&&, Counts&&, Offsets&&) -> blocks<detail::borrowed_or_owned<Range>, Counts, Offsets>;

namespace detail {

template <class T>
inline constexpr bool blocks_type = false;
template <class Range, class Counts, class Offsets>
inline constexpr bool blocks_type<blocks<Range, Counts, Offsets>> = true;

template <class T>
concept is_blocks = blocks_type<std::remove_cvref_t<T>>;

template <class T>
concept is_parcels = std::ranges::forward_range<T&> && requires(std::ranges::range_value_t<T&> p) {
  requires std::same_as<decltype(p), parcel<typename decltype(p.data)::value_type>>;
  requires plain_range<decltype(p.data)>;
};

template <class T>
constexpr auto part_element() {
  if constexpr (is_blocks<T>) {
    return std::type_identity<element_t<decltype(std::remove_cvref_t<T>::range)>>{};
  } else if constexpr (is_parcels<T>) {
    return std::type_identity<typename decltype(std::ranges::range_value_t<T&>::data)::value_type>{};
  } else {
    return std::type_identity<element_t<T>>{};
  }
}

}  // namespace detail

/// The type of the elements in `blocks`, in parcels, or in a buffer.
template <class T>
using part_element_t = decltype(detail::part_element<T>())::type;

/// `blocks`, or a range of `parcel`s.
template <class In>
concept ragged_input = detail::is_blocks<In> || detail::is_parcels<In>;

/// The same, of `T`s.
template <class In, class T>
concept ragged_input_of = ragged_input<In> && std::same_as<part_element_t<In>, T>;

/// An output, or `blocks` of one.
template <class Out>
concept ragged_output = (detail::is_blocks<Out> && output<decltype(std::remove_cvref_t<Out>::range)>) ||
                        (!detail::is_blocks<Out> && output<Out>);

}  // namespace shmwin
