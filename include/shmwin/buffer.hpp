#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>

#include <shmwin/buffer_traits.hpp>
#include <shmwin/detail/base/borrowing.hpp>
#include <shmwin/detail/base/bytewise.hpp>

namespace shmwin {

namespace detail {

// A compiler quotes these names to a program whose buffer is none.
template <class T>
inline constexpr bool it_is_no_pointer_which_has_no_length = !std::is_pointer_v<T> && !std::is_null_pointer_v<T>;
template <class T>
inline constexpr bool a_range_must_be_contiguous_and_of_trivially_copyable_elements = !std::ranges::range<T>;
template <class T>
inline constexpr bool it_holds_no_address_which_means_nothing_to_another_rank = self_contained<T>;

}  // namespace detail

/// One object that can be sent as its bytes: it is trivially copyable, or a pair or a tuple of such.
template <class T>
concept value = detail::it_is_no_pointer_which_has_no_length<T> &&
                detail::a_range_must_be_contiguous_and_of_trivially_copyable_elements<T> && detail::bytewise<T> &&
                detail::it_holds_no_address_which_means_nothing_to_another_rank<T>;

namespace detail {

template <class B>
concept adapted = requires(const std::remove_cvref_t<B>& b) {
  requires self_contained<typename decltype(buffer_traits<std::remove_cvref_t<B>>::span(b))::value_type>;
};

template <class B>
concept plain_range = std::ranges::contiguous_range<B&> && std::ranges::sized_range<B&> &&
                      bytewise<std::ranges::range_value_t<B&>> &&  // elements are copied as bytes
                      self_contained<std::ranges::range_value_t<B&>>;

}  // namespace detail

/// A contiguous range of trivially copyable elements that are no pointers or views, or one value.
/// It is no disjunction, because compilers do not say why each side of one is false.
template <class B>
concept buffer = value<std::conditional_t<detail::adapted<B> || detail::plain_range<B>, int, std::remove_cvref_t<B>>>;

namespace detail {

template <buffer B>
constexpr auto span_of(B& b) {
  if constexpr (adapted<B>) {
    return buffer_traits<std::remove_cv_t<B>>::span(b);
  } else if constexpr (plain_range<B>) {
    return std::span{std::ranges::data(b), static_cast<std::size_t>(std::ranges::size(b))};
  } else {
    return std::span<B>{std::addressof(b), 1};
  }
}

template <buffer B>
using span_t = decltype(span_of(std::declval<B&>()));

/// A range whose elements outlive it.
template <class B>
concept handle = adapted<B> || (plain_range<B> && std::ranges::borrowed_range<std::remove_cvref_t<B>>);

}  // namespace detail

/// The type of a buffer's elements.
template <buffer B>
using element_t = detail::span_t<B>::value_type;

/// A buffer of `T`s. One `T` is such a buffer even if it is a range itself, like `std::array`.
template <class B, class T>
concept buffer_of = buffer<B> && (std::same_as<std::remove_cvref_t<B>, T> || std::same_as<element_t<B>, T>);

/// A buffer that a call can write to, as deduced from a forwarding reference.
template <class B>
concept output = buffer<B> && !std::is_const_v<typename detail::span_t<B>::element_type>  // an output is written
                 && (std::is_lvalue_reference_v<B> || detail::handle<B>);  // a temporary would lose the result

/// A contiguous container that a call can give another length, such as a `std::vector` or a `std::string`.
template <class B>
concept resizable =
    output<B> && detail::plain_range<B> && !detail::handle<B> && requires(B& b) { b.resize(std::size_t{}); };

namespace detail {

/// The elements of a `buffer_of<T>`.
template <class T, class B>
constexpr auto elements(B& b) {
  if constexpr (std::same_as<std::remove_cv_t<B>, T>) {
    return std::span<B>{std::addressof(b), 1};
  } else {
    return span_of(b);
  }
}

template <class B>
index_order order_of(const B& b) {
  if constexpr (requires { buffer_traits<B>::order(b); }) {
    return buffer_traits<B>::order(b);
  } else {
    return index_order::flat;
  }
}

template <class B>
concept has_extents = requires(const B& b) { buffer_traits<B>::extents(b); };

template <class B>
array_shape get_shape(const B& b) {
  if constexpr (has_extents<B>) {
    return {order_of(b), buffer_traits<B>::extents(b)};
  } else {
    return {order_of(b), {}};
  }
}

/// The algorithms have one type for the bytes that they read and those that they write.
template <class T>
std::span<std::byte> bytes_of(std::span<T> s) {
  return {const_cast<std::byte*>(reinterpret_cast<const std::byte*>(s.data())), s.size_bytes()};
}

}  // namespace detail
}  // namespace shmwin
