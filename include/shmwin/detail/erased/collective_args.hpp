#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/buffer.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/erased/combiner.hpp>
#include <shmwin/detail/erased/element.hpp>
#include <shmwin/operation.hpp>

namespace shmwin::detail {

/// Stands for all ranks where a root could be named.
inline constexpr int everyone = -1;

constexpr bool only_root_sends(operation kind) { return kind == operation::scatter || kind == operation::scatterv; }
constexpr bool only_root_receives(operation kind) {
  return kind == operation::reduce || kind == operation::gather || kind == operation::gatherv;
}
constexpr bool has_root(operation kind) {
  return kind == operation::broadcast || kind == operation::broadcastv || kind == operation::broadcast_nodes ||
         only_root_sends(kind) || only_root_receives(kind);
}

inline void require_length(std::size_t of_output, std::size_t of_result) {
  if (of_output != of_result)
    raise<usage_error>({"the output has ", of_output, " elements, but the result has ", of_result});
}

/// The elements of a buffer. It is empty on a rank that ignores the buffer.
struct erased_buffer {
  std::byte* data = nullptr;
  std::size_t count = 0;
  index_order order = index_order::flat;
};

/// The arguments of a collective call, as the program gave them. The core checks them.
struct collective_args {
  // An aggregate would be cleared as a whole first, which takes g++ as long as the rest of a small call.
  collective_args(operation which, int root_rank, call_site where, const element_kind& elements)
      : kind(which), root(root_rank), site(where), element(&elements) {}

  [[nodiscard]] byte_span in_bytes() const { return {in.data, in.count * element->size}; }
  [[nodiscard]] byte_span out_bytes() const { return {out.data, out.count * element->size}; }

  operation kind;
  int root;
  call_site site;
  const element_kind* element;
  erased_buffer in;
  erased_buffer out;
};

/// For `broadcast`, and for the gathers, scatters and exchanges of equal blocks.
struct transfer_args : collective_args {
  using collective_args::collective_args;
};

struct reduction_args : collective_args {
  using collective_args::collective_args;

  const combiner* op;

  // These are set only for the calls that have them.
  const std::byte* initial;                                                   ///< Of an exclusive scan.
  std::uint64_t (*hash_initial)(const std::byte* initial, bool is_portable);  ///< As `hash_value`.
  const byte_span* terms;  ///< The program's input to `min_max_sum`, from which `in` was made.
};

/// For `broadcastv`.
struct resizing_args : collective_args {
  using collective_args::collective_args;

  /// If set, makes room for so many bytes from each sender, back to back, and returns its start.
  function_ref<std::byte*(std::span<const std::size_t> lengths)> resize;
};

/// For the calls in which ranks send different lengths. `in` and `out` span the blocks, if there are any.
struct ragged_args : resizing_args {
  using resizing_args::resizing_args;

  std::span<const byte_span> in_blocks;   ///< One for each rank, or none.
  std::span<const byte_span> out_blocks;  ///< The same.
  std::span<const raw_parcel> parcels;    ///< The input of an `alltoallv` without blocks.
  bool resizes_by_rank = false;  ///< Otherwise the lengths for `resize` may leave out the ranks that send nothing.
};

}  // namespace shmwin::detail
