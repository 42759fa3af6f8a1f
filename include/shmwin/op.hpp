#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include <shmwin/detail/base/float_bits.hpp>
#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/base/text.hpp>

namespace shmwin {

namespace detail {

/// Integers wrap around, as MPI's do, where their own operators would overflow.
template <class T>
constexpr decltype(auto) wrapping(const T& x) {
  if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    return static_cast<std::common_type_t<unsigned, std::make_unsigned_t<T>>>(x);
  } else {
    return x;
  }
}

template <class T>
constexpr T product_of(const T& a, const T& b) {
  if constexpr (std::same_as<T, bool>) {
    return a && b;
  } else {
    return static_cast<T>(wrapping(a) * wrapping(b));
  }
}

template <class Op>
concept builtin_op = requires { Op::shmwin_name; };

/// No operation returns a C array, and the operators that one seems to have are those of a pointer.
template <class Op, class T>
concept takes_whole = !std::is_array_v<T> && requires(Op& op, const T& a) { static_cast<T>(op(a, a)); };

/// What `Op` is applied to in a `T`: all of it, or the components of an array that lacks a built-in operation.
template <class Op, class T>
struct operand : std::type_identity<T> {};
template <builtin_op Op, class T, std::size_t N>
struct operand<Op, T[N]> : operand<Op, T> {};  // NOLINT(modernize-avoid-c-arrays): they are the program's
template <builtin_op Op, class T, std::size_t N>
  requires(N > 0 && !takes_whole<Op, std::array<T, N>>)
struct operand<Op, std::array<T, N>> : operand<Op, T> {};

template <class Op, class T>
using operand_t = operand<Op, T>::type;

}  // namespace detail

/// An associative operation on `T`. It is applied in rank order, so it need not be commutative.
/// A built-in one that an array lacks applies to each of its components.
template <class Op, class T>
concept operation_on = std::move_constructible<Op> && detail::takes_whole<Op, detail::operand_t<Op, T>>;

/// The built-in operations. They use the element type's own operators.
namespace op {

/// \cond
#define SHMWIN_OPERATION(name, needs, result)              \
  struct name##_t {                                        \
    static constexpr std::string_view shmwin_name = #name; \
    template <class T>                                     \
    constexpr T operator()(const T& a, const T& b) const   \
      requires requires { needs; }                         \
    {                                                      \
      return static_cast<T>(result);                       \
    }                                                      \
  };                                                       \
  inline constexpr name##_t name {}
/// \endcond

// clang-format off
SHMWIN_OPERATION(sum, a + b, detail::wrapping(a) + detail::wrapping(b));      ///< `a + b`. Integers wrap around.
SHMWIN_OPERATION(product, a * b, detail::product_of(a, b));                   ///< `a * b`. Integers wrap around.
SHMWIN_OPERATION(min, b < a, detail::extreme_of<detail::extreme::least>(a, b));     ///< The lesser by `<`, or the first of equals. Any NaN wins, and -0 is below +0.
SHMWIN_OPERATION(max, a < b, detail::extreme_of<detail::extreme::greatest>(a, b));  ///< The greater, by the same rules.
SHMWIN_OPERATION(bit_and, a & b, a & b);                                      ///< `a & b`
SHMWIN_OPERATION(bit_or, a | b, a | b);                                       ///< `a | b`
SHMWIN_OPERATION(bit_xor, a ^ b, a ^ b);                                      ///< `a ^ b`
SHMWIN_OPERATION(logical_and, a && b, a && b);                                ///< `a && b`
SHMWIN_OPERATION(logical_or, a || b, a || b);                                 ///< `a || b`
// clang-format on

#undef SHMWIN_OPERATION

}  // namespace op

namespace detail {

/// Ranks may pass lambdas that mean the same from different places, so only named types are told apart.
template <class Op>
inline constexpr label op_label = [] {
  if constexpr (builtin_op<Op>) {
    return label{Op::shmwin_name};
  } else {
    constexpr bool named = std::is_class_v<Op> && !contains(type_name<Op>(), "lambda");
    return named ? label_of<Op> : label{"a function"};
  }
}();

}  // namespace detail
}  // namespace shmwin
