#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include <shmwin/detail/base/borrowing.hpp>

namespace shmwin {

/// The elements of a `parcel`: a span that refers to a named range or to another span, and owns a temporary container.
template <class T>
class parcel_data : public std::span<const T> {
 public:
  /// Is empty.
  parcel_data() = default;

  /// Refers to a `range` that outlives the expression.
  template <std::ranges::borrowed_range Range>
    requires std::convertible_to<Range, std::span<const T>> && (!std::same_as<std::remove_cvref_t<Range>, parcel_data>)
  parcel_data(Range&& range) : std::span<const T>(std::forward<Range>(range)) {}

  /// Takes over a temporary `container`, which its copies then share.
  template <std::ranges::contiguous_range Container>
    requires(!std::ranges::borrowed_range<Container> && std::convertible_to<Container&, std::span<const T>> &&
             !std::is_array_v<Container> && !std::same_as<std::remove_const_t<Container>, parcel_data>)
  parcel_data(Container&& container) {
    const auto owned = std::make_shared<std::remove_const_t<Container>>(std::forward<Container>(container));
    static_cast<std::span<const T>&>(*this) = *owned;
    owner_ = owned;
  }

  /// Copies a braced list of `elements`.
  template <std::size_t N>
  parcel_data(const T (&&elements)[N]) : parcel_data(std::to_array(elements)) {}

  /// Refers to `count` elements from `first` on.
  template <std::contiguous_iterator Iterator>
    requires std::constructible_from<std::span<const T>, Iterator, std::size_t>
  parcel_data(Iterator first, std::size_t count) : std::span<const T>(first, count) {}

  /// Refers to the elements from `first` up to `last`.
  template <std::contiguous_iterator Iterator, std::sized_sentinel_for<Iterator> Sentinel>
    requires std::constructible_from<std::span<const T>, Iterator, Sentinel>
  parcel_data(Iterator first, Sentinel last) : std::span<const T>(first, last) {}

 private:
  std::shared_ptr<const void> owner_;
};

/// Elements for one rank.
template <class T>
struct parcel {
  int rank;             ///< Who gets them.
  parcel_data<T> data;  ///< May be empty.
};

/// \cond
template <class T>
inline constexpr bool detail::borrows_memory<parcel<T>> = true;
/// \endcond

/// Takes any contiguous range.
template <std::ranges::contiguous_range Range>
parcel(int, Range&&) -> parcel<std::ranges::range_value_t<Range>>;

/// A range of `parcel<T>`.
template <class Range, class T>
concept parcels_of = std::ranges::input_range<Range> && std::same_as<std::ranges::range_value_t<Range>, parcel<T>>;

}  // namespace shmwin
