#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

#include <shmwin/detail/base/array_shape.hpp>
#include <shmwin/detail/base/borrowing.hpp>
#include <shmwin/detail/base/bytewise.hpp>
#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin {

/// Specialise this to use another library's array as a buffer. It needs `static std::span<T> span(const Array&)`, which
/// may throw usage_error. Such an array is taken to be a handle: copies of it refer to the same elements.
/// An array of several dimensions adds `static index_order order(const Array&)`, and to have its shape checked,
/// `static std::array<std::size_t, N> extents(const Array&)`.
template <class Array>
struct buffer_traits;

namespace detail {

// The headers are C++20, so `mdspan` is recognised by its members. That serves Kokkos's and CUDA's too.

template <class Array>
struct default_accessor_of;

template <template <class...> class Mdspan, class T, class Extents, class Layout, class Accessor>
  requires std::same_as<typename Mdspan<T, Extents, Layout, Accessor>::extents_type, Extents>
struct default_accessor_of<Mdspan<T, Extents, Layout, Accessor>> {
  using type = Mdspan<T, Extents>::accessor_type;
};

/// An `mdspan` whose elements lie in memory as they are, at strides.
template <class Array>
concept plain_mdspan = requires {
  requires std::is_convertible_v<typename Array::accessor_type, typename default_accessor_of<Array>::type>;
  requires Array::is_always_strided() && Array::is_always_unique();
  requires bytewise<typename Array::value_type>;
};

/// `value_of(dimension)` for each of `Rank` dimensions.
template <std::size_t Rank>
std::array<std::size_t, Rank> list_by_dimension(auto value_of) {
  std::array<std::size_t, Rank> values{};
  if constexpr (Rank != 0) {
    for (std::size_t dimension = 0; dimension < Rank; ++dimension)
      values[dimension] = static_cast<std::size_t>(value_of(dimension));
  }
  return values;
}

}  // namespace detail

/// A contiguous `std::mdspan` of any rank is a buffer, in the order of its memory.
template <detail::plain_mdspan Array>
struct buffer_traits<Array> {
  /// Throws usage_error if the elements of `array` are not contiguous.
  static std::span<typename Array::element_type> span(const Array& array) {
    const auto size = static_cast<std::size_t>(array.size());
    if (const auto span_size = static_cast<std::size_t>(array.mapping().required_span_size());
        size != 0 && span_size != size) {
      detail::raise<usage_error>({"the mdspan is not contiguous: its ", size, " elements are spread over ", span_size,
                                  "; copy it into one that is"});
    }
    return {array.data_handle(), size};
  }

  /// Of each dimension of `array`.
  static auto extents(const Array& array) {
    return detail::list_by_dimension<Array::rank()>([&](auto dimension) { return array.extent(dimension); });
  }

  /// By the layout of `array`; for any but the left and right ones, by its strides.
  static index_order order(const Array& array) {
    if constexpr (Array::rank() < 2) {
      return index_order::flat;
    } else if constexpr (detail::contains(detail::type_name<typename Array::layout_type>(), "::layout_right")) {
      return index_order::row_major;
    } else if constexpr (detail::contains(detail::type_name<typename Array::layout_type>(), "::layout_left")) {
      return index_order::column_major;
    } else {
      return detail::get_order_of_strides(extents(array), detail::list_by_dimension<Array::rank()>(
                                                              [&](auto dimension) { return array.stride(dimension); }));
    }
  }
};

}  // namespace shmwin
