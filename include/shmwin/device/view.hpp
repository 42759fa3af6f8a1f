#pragma once

#include <shmwin/version.hpp>
#if __cplusplus >= 202002L  // so that its #error is the only one

#include <Kokkos_Core.hpp>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <shmwin/buffer.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin {

/// A contiguous view of any rank is a buffer, in the order of its memory.
template <class DataType, class... Properties>
struct buffer_traits<Kokkos::View<DataType, Properties...>> {
  using view = Kokkos::View<DataType, Properties...>;  ///< The array type.
  static_assert(
      Kokkos::SpaceAccessibility<Kokkos::HostSpace, typename view::memory_space>::accessible,
      "the host cannot read a device view: Kokkos::deep_copy it into shmwin::as_view(segment), and pass that");
  static_assert(detail::bytewise<typename view::value_type>, "a view's elements are copied as bytes");
  static_assert(detail::self_contained<typename view::value_type>, "a pointer means nothing to another rank");

  /// Throws usage_error if `v` is not contiguous. Kernels may still be using managed or pinned memory, so for any space
  /// but `HostSpace` this first waits for all of them.
  static std::span<typename view::value_type> span(const view& v) {
    if constexpr (!std::is_same_v<typename view::memory_space, Kokkos::HostSpace>) Kokkos::fence();
    if (v.size() != 0 && (!v.span_is_contiguous() || v.span() != v.size())) {
      detail::raise<usage_error>({"the view is not contiguous: its ", v.size(), " elements are spread over ", v.span(),
                                  "; Kokkos::deep_copy it into one that is"});
    }
    return {v.data(), v.size()};
  }

  /// Of each dimension of `v`.
  static auto extents(const view& v) {
    return detail::list_by_dimension<view::traits::rank>([&](auto dimension) { return v.extent(dimension); });
  }

  /// By its layout; for a strided view, by its strides.
  static index_order order(const view& v) {
    constexpr auto rank = static_cast<std::uint32_t>(view::traits::rank);
    if constexpr (rank < 2) {
      return index_order::flat;
    } else if constexpr (std::is_same_v<typename view::array_layout, Kokkos::LayoutStride>) {
      return detail::get_order_of_strides(
          extents(v), detail::list_by_dimension<rank>([&](auto dimension) { return v.stride(dimension); }));
    } else {
      return std::is_same_v<typename view::array_layout, Kokkos::LayoutRight> ? index_order::row_major
                                                                              : index_order::column_major;
    }
  }
};

namespace detail {

template <class T, std::size_t Rank>
struct with_rank {
  using type = with_rank<T*, Rank - 1>::type;
};
template <class T>
struct with_rank<T, 0> : std::type_identity<T> {};

template <class T, std::size_t Rank>
using host_view = Kokkos::View<typename with_rank<T, Rank>::type, Kokkos::LayoutRight, Kokkos::HostSpace,
                               Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

}  // namespace detail

/// An unmanaged host view of a segment, valid for as long as the span is.
template <class T, std::size_t Extent>
[[nodiscard]] detail::host_view<T, 1> as_view(std::span<T, Extent> elements) {
  return detail::host_view<T, 1>(elements.data(), elements.size());
}

/// The same in several dimensions, laid out as a C array. Throws usage_error unless the extents cover the span exactly.
template <class T, std::size_t Extent, std::integral... Extents>
  requires(sizeof...(Extents) > 0)
[[nodiscard]] detail::host_view<T, sizeof...(Extents)> as_view(std::span<T, Extent> elements, Extents... extents) {
  std::size_t product = 1;
  if ((__builtin_mul_overflow(product, extents, &product) || ...) || product != elements.size()) {
    detail::raise<usage_error>(
        {"as_view: the extents", detail::text({" ", extents})..., " do not cover ", elements.size(), " elements"});
  }
  return detail::host_view<T, sizeof...(Extents)>(elements.data(), static_cast<std::size_t>(extents)...);
}

}  // namespace shmwin

#endif
