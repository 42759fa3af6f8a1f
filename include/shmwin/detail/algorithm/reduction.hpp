#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/algorithm/fold.hpp>
#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/erased/combiner.hpp>

namespace shmwin::detail {

/// Any collective that combines data, as one rank sees it. Ranks here are counted among those that take part.
struct reduction {
  enum class shape : std::uint8_t {
    total,      ///< The root, or everyone, gets the combination of all ranks.
    scattered,  ///< Each rank gets an equal block of that.
    prefixes,   ///< Each rank gets the combination of the ranks up to itself.
  };

  std::byte* in;
  std::byte* out;     ///< Starts with the first element that the rank gets. May be `in`.
  std::size_t count;  ///< Of `in`.
  const combiner& op;
  shape kind = shape::total;
  int root = everyone;
  const std::byte* initial = nullptr;  ///< Makes prefixes exclusive.

  [[nodiscard]] std::size_t bytes() const { return count * op.size; }
  [[nodiscard]] bool scans() const { return kind == shape::prefixes; }
  [[nodiscard]] bool scatters() const { return kind == shape::scattered; }
  [[nodiscard]] bool all_exchange() const { return root == everyone && !scans(); }

  [[nodiscard]] byte_span input(interval elements) const {
    return {in + elements.begin * op.size, elements.size() * op.size};
  }

  /// The elements of the result that `rank` gets.
  [[nodiscard]] interval wanted(int rank, int ranks) const {
    if (kind == shape::scattered) return slice(rank, ranks);
    return {0, root == everyone || root == rank ? count : 0};
  }

  /// The elements that `rank` combines when the work is shared. Slices begin on cache lines where they can, unless
  /// a slot could then not hold all of them, which on a large node would take many more steps.
  [[nodiscard]] interval slice(int rank, int ranks) const {
    const std::size_t even = divide_up(count, index(ranks));
    const bool is_exact = scatters() || op.size >= 64 || (even < 64 && 64 * op.size * index(ranks) > slot_bytes);
    const std::size_t length = is_exact ? even : round_up(even, 64);
    return interval{0, count}.part(index(rank) * length, length);
  }

  /// Computes `length` elements of one rank's result, from the same elements of all ranks up to the last it needs.
  /// `results` is room for as many pointers.
  void evaluate(operand_list operands, std::span<std::byte*> results, std::byte* to, std::size_t length,
                const output_writer& write = output_writer{0}) const {
    if (!scans()) return fold(op, operands, {&to, 1}, length, write);
    for (std::byte*& result : results) result = nullptr;
    results.back() = to;
    fold_prefixes(op, operands, results, length, initial, write);
  }
};

}  // namespace shmwin::detail
