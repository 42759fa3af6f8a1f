#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include <shmwin/detail/base/callback.hpp>
#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/copy/output_writer.hpp>
#include <shmwin/detail/erased/combiner.hpp>
#include <shmwin/detail/sync/channel_memory.hpp>

// The order in which operands are combined. It depends on their number alone, and every algorithm goes through here,
// so a floating-point result has the same bits whatever the length, the backend or the place of the buffers.
namespace shmwin::detail {

using operand_list = std::span<const std::byte* const>;
using result_list = std::span<std::byte* const>;

/// `out[i] = op(a[i], b[i])`. Any operation but a built-in one on numbers runs the program's code, whose calls are
/// refused.
inline void combine(const combiner& op, std::byte* out, const std::byte* a, const std::byte* b, std::size_t count) {
  if (op.commutes) return op.function(op.state, out, a, b, count);
  const callback_scope scope{{.mid_call = true}};
  op.function(op.state, out, a, b, count);
}

/// Room for partial results that stays in the first-level cache.
class tile {
 public:
  explicit tile(const combiner& op) {
    if (op.size > bytes || op.alignment > flag_spacing) large_ = heap_bytes{std::max(op.size, bytes), op.alignment};
  }

  static std::size_t elements(const combiner& op) { return std::max<std::size_t>(bytes / op.size, 1); }
  [[nodiscard]] std::byte* data() { return large_.data() != nullptr ? large_.data() : small_.data(); }

 private:
  static constexpr std::size_t bytes = 4096;
  alignas(flag_spacing) std::array<std::byte, bytes> small_;
  heap_bytes large_;
};

/// At most a tile of elements, from byte `offset` of each operand. `out` is written last, so it may be any of them.
inline void fold_tile(const combiner& op, operand_list operands, std::size_t offset, std::byte* out,
                      std::size_t count) {
  if (operands.size() == 1) return copy_bytes(out, operands[0] + offset, count * op.size);
  std::size_t width = 1;
  while (width * fan_in < operands.size()) width *= fan_in;
  tile total{op};
  tile next{op};
  const auto subtree = [&](std::size_t first, tile& room) -> const std::byte* {
    const operand_list leaves = operands.subspan(first, std::min(width, operands.size() - first));
    if (leaves.size() == 1) return leaves[0] + offset;
    fold_tile(op, leaves, offset, room.data(), count);
    return room.data();
  };
  const std::byte* left = subtree(0, total);
  for (std::size_t first = width; first < operands.size(); first += width) {
    std::byte* const to = first + width < operands.size() ? total.data() : out;
    combine(op, to, std::exchange(left, to), subtree(first, next), count);
  }
}

/// Combines up to `fan_in` neighbours from left to right, then the results of those in the same way, and so on.
/// Every one of `results` that is not null gets the outcome, and may be an operand.
inline void fold(const combiner& op, operand_list operands, result_list results, std::size_t count,
                 const output_writer& write = output_writer{0}) {
  tile room{op};
  for (std::size_t at = 0; at < count; at += tile::elements(op)) {
    const std::size_t length = std::min(tile::elements(op), count - at);
    std::byte* const outcome =
        results.size() == 1 && !write.of(results[0]).streams() ? results[0] + at * op.size : room.data();
    fold_tile(op, operands, at * op.size, outcome, length);
    for (std::byte* result : results) {
      if (result != nullptr) write.of(result)(result + at * op.size, outcome, length * op.size);
    }
  }
}

/// Writes `count` copies of an element, and at least one.
inline void repeat(std::byte* to, const std::byte* element, std::size_t size, std::size_t count) {
  const std::size_t bytes = count * size;
  copy_bytes(to, element, size);
  for (std::size_t filled = size; filled < bytes; filled *= 2)
    copy_bytes(to + filled, to, std::min(filled, bytes - filled));
}

/// Combines strictly from left to right. `results[i]`, if not null, gets the combination of operands 0 to `i`. With an
/// `initial` element it gets that of `initial` and operands 0 to `i - 1`. A result may be its own operand.
inline void fold_prefixes(const combiner& op, operand_list operands, result_list results, std::size_t count,
                          const std::byte* initial, const output_writer& write = output_writer{0}) {
  std::array<tile, 3> rooms{tile{op}, tile{op}, tile{op}};
  std::byte* const start = rooms[2].data();
  if (initial != nullptr && count != 0) repeat(start, initial, op.size, std::min(tile::elements(op), count));
  for (std::size_t at = 0; at < count; at += tile::elements(op)) {
    const std::size_t length = std::min(tile::elements(op), count - at);
    const std::size_t offset = at * op.size;
    const std::byte* before = initial != nullptr ? start : nullptr;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const std::byte* after = operands[i] + offset;
      if (const std::size_t r = initial != nullptr ? i + 1 : i; before != nullptr && r < operands.size()) {
        const bool covers_operand = r != i && r + 1 < operands.size() && results[r] == operands[r];
        const bool straight = results[r] != nullptr && !write.of(results[r]).streams() && !covers_operand;
        std::byte* const to = straight ? results[r] + offset : rooms[i % 2].data();
        combine(op, to, before, std::exchange(after, to), length);
      }
      if (results[i] != nullptr)
        write.of(results[i])(results[i] + offset, initial != nullptr ? before : after, length * op.size);
      before = after;
    }
  }
}

}  // namespace shmwin::detail
