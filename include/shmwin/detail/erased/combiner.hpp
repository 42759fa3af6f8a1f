#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/base/unroll.hpp>
#include <shmwin/detail/base/value_room.hpp>
#include <shmwin/op.hpp>

namespace shmwin::detail {

/// `out[i] = op(a[i], b[i])`, where `out` may be `a` or `b`. Each block is read whole before any of it is written, and
/// has a fixed length: that is what lets compilers vectorise it at -O2, with no test for overlap.
template <class T, class Op>
[[gnu::always_inline]] inline void combine_elements(Op& op, T* out, const T* a, const T* b, std::size_t count) {
  std::size_t i = 0;
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double)) {
    constexpr std::size_t width = sizeof(T) < 4 ? 32 / sizeof(T) : 64 / sizeof(T);
#ifdef __clang__  // it would vectorise across the blocks, which takes four times as long
#pragma clang loop vectorize(disable)
#endif
    for (; i + width <= count; i += width) {
      // The operands are copied first, or g++ 12 turns `a && b` into masked loads, some of which get the wrong mask.
      std::array<T, width> left;
      std::array<T, width> right;
      SHMWIN_UNROLL for (std::size_t j = 0; j < width; ++j) left[j] = a[i + j], right[j] = b[i + j];
      SHMWIN_UNROLL for (std::size_t j = 0; j < width; ++j) out[i + j] = static_cast<T>(op(left[j], right[j]));
    }
  }
  for (value_room<T> result; i < count; ++i) {
    ::new (result.data()) T(static_cast<T>(op(a[i], b[i])));
    std::memcpy(static_cast<void*>(out + i), result.data(), sizeof(T));
  }
}

#if defined(__x86_64__) && !defined(__AVX2__)
/// Without FMA, whose rounding would make the bits depend on the processor.
template <class T, class Op>
[[gnu::target("avx2")]] void combine_with_avx2(Op& op, T* out, const T* a, const T* b, std::size_t count) {
  combine_elements(op, out, a, b, count);
}
#endif

/// Whether a node may combine its ranks ahead of time even if they are not consecutive.
template <class Op, class T>
inline constexpr bool commutative = builtin_op<Op> && std::is_arithmetic_v<operand_t<Op, T>>;

template <class Op, class T>
inline constexpr std::size_t operands_in = sizeof(T) / sizeof(operand_t<Op, T>);

/// The size of a staging slot, and its alignment.
inline constexpr std::size_t slot_bytes = std::size_t{32} << 10U;
inline constexpr std::size_t slot_alignment = 4096;

class task;
struct comm_state;
struct reduction;

/// The algorithm for elements that fit no slot. Only a program that has such elements compiles it.
SHMWIN_DECL task reduce_large_elements(const comm_state& comm, const reduction& plan);

/// An operation on an element type, with both types erased, so that the algorithms are compiled once.
struct combiner {
  template <class T, class Op>
  static constexpr combiner of(Op* op) {
    combiner c{&apply<T, Op>, op, sizeof(T), alignof(T), commutative<Op, T>, &op_label<Op>, nullptr};
    if constexpr (sizeof(T) > slot_bytes || alignof(T) > slot_alignment) c.own_algorithm = &reduce_large_elements;
    return c;
  }

  void (*function)(void*, std::byte*, const std::byte*, const std::byte*, std::size_t);
  void* state;
  std::size_t size;
  std::size_t alignment;
  bool commutes;
  const label* name;
  task (*own_algorithm)(const comm_state&, const reduction&);  ///< Null if an element fits a slot.

 private:
  template <class T, class Op>
  static void apply(void* state, std::byte* out_bytes, const std::byte* a_bytes, const std::byte* b_bytes,
                    std::size_t count) {
    if constexpr (builtin_op<Op>) {
      Op op;
      combine<operand_t<Op, T>>(op, out_bytes, a_bytes, b_bytes, count * operands_in<Op, T>);
    } else {
      combine<T>(*static_cast<Op*>(state), out_bytes, a_bytes, b_bytes, count);
    }
  }

  template <class T, class Op>
  static void combine(Op& op, std::byte* out_bytes, const std::byte* a_bytes, const std::byte* b_bytes,
                      std::size_t count) {
    auto* out = reinterpret_cast<T*>(out_bytes);
    const auto* a = reinterpret_cast<const T*>(a_bytes);
    const auto* b = reinterpret_cast<const T*>(b_bytes);
#if defined(__x86_64__) && !defined(__AVX2__)
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double)) {
      if (count >= 16 && __builtin_cpu_supports("avx2")) return combine_with_avx2(op, out, a, b, count);
    }
#endif
    combine_elements(op, out, a, b, count);
  }
};

/// A built-in operation has no state.
template <class T, builtin_op Op>
inline constexpr combiner builtin_combiner = combiner::of<T, Op>(nullptr);

}  // namespace shmwin::detail
