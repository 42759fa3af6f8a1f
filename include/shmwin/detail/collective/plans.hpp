#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/algorithm/transfer.hpp>
#include <shmwin/detail/erased/collective_args.hpp>

namespace shmwin::detail {

// From the arguments of a collective call to its plan. These functions check the arguments, throwing usage_error, and
// complete the call's signature.

/// Elements travel in the order of memory, so arrays whose indices run in different orders would be permuted. This
/// refuses an input and an output that differ so, and returns the order of the buffer that all ranks pass.
[[gnu::noinline]] inline index_order common_order(operation kind, index_order in, index_order out) {
  if (are_conflicting(in, out))
    raise<usage_error>({"the input and the output have different layouts; copy one into the layout of the other"});
  return only_root_sends(kind) ? out : in;
}

/// What all collectives have in common.
inline void sign(const comm_state& comm, call& c, const collective_args& a) {
  if (a.in.order > index_order::row_major || a.out.order > index_order::row_major) [[unlikely]] {
    const index_order order = common_order(c.kind, a.in.order, a.out.order);
    c.permuted = order > index_order::row_major;
    c.initial = c.permuted ? static_cast<std::uint64_t>(order) : 0;
  }
  if (has_root(c.kind)) comm.ranks.require(a.root, "root");
  c.root = has_root(c.kind) ? a.root : everyone;
  c.element = a.element->name;
}

/// The length of each rank's block of an input.
inline std::size_t block_length(const comm_state& comm, std::size_t length) {
  if (length % index(comm.size()) != 0)
    raise<usage_error>({"the input has ", length, " elements, which is no multiple of the ", comm.size(), " ranks"});
  return length / index(comm.size());
}

/// Says which bytes a call reads and writes, if they lie in windows, where other ranks may have passed the same.
inline void use_buffers(const comm_state& comm, call& c, byte_span in, byte_span out, common_array whole = {}) {
  if (!comm.owner.buffers.are_private(in, out))
    c.in_windows = comm.owner.buffers.footprint_of({&in, 1}, {&out, 1}, whole, c.nonblocking);
}

inline transfer plan_of(const comm_state& comm, call& c, const transfer_args& a) {
  sign(comm, c, a);
  const byte_span in = a.in_bytes();
  const byte_span out = a.out_bytes();
  c.length = c.kind == operation::scatter ? a.out.count : a.in.count;
  if (c.kind == operation::broadcast) {
    use_buffers(comm, c, {}, in, {.is_output = true});
    return {parts::same(in), parts::same(in), c.root};
  }
  if (c.kind == operation::alltoall) {
    const std::size_t bytes = block_length(comm, a.in.count) * a.element->size;
    require_length(a.out.count, a.in.count);
    require_apart(in, out);
    use_buffers(comm, c, in, out);
    return {parts::back_to_back(in.data(), bytes), parts::back_to_back(out.data(), bytes), everyone, everyone, true};
  }
  if (c.kind == operation::scatter) {
    if (comm.rank == c.root && a.in.count != a.out.count * index(comm.size()))
      raise<usage_error>(
          {"the input has ", a.in.count, " elements, but each of ", comm.size(), " ranks gets ", a.out.count});
    if (comm.rank == c.root) require_apart(out, in, in.data() + index(c.root) * out.size());
    use_buffers(comm, c, in, out, in.empty() ? common_array::around(out, comm.rank) : common_array::around(in, 0));
    return {parts::back_to_back(in.data(), out.size()), parts::same(out), c.root, everyone, true};
  }
  if (c.root == everyone || c.root == comm.rank) {
    require_length(a.out.count, checked_product(a.in.count, index(comm.size())));
    require_apart(in, out, out.data() + index(comm.rank) * in.size());
  }
  use_buffers(comm, c, in, out, out.empty() ? common_array::around(in, comm.rank) : common_array::around(out, 0));
  return {parts::same(in), parts::back_to_back(out.data(), in.size()), everyone, c.root};
}

inline reduction plan_of(const comm_state& comm, call& c, const reduction_args& a) {
  sign(comm, c, a);
  const byte_span in = a.in_bytes();
  byte_span out = a.out_bytes();
  c.length = a.in.count;
  c.reduction = a.op->name;
  if (c.kind == operation::exclusive_scan)
    c.initial += a.hash_initial(a.initial, comm.self().home.config.mixes_compilers);
  reduction plan{in.data(),
                 out.data(),
                 a.in.count,
                 *a.op,
                 reduction::shape::total,
                 c.root,
                 c.kind == operation::exclusive_scan ? a.initial : nullptr};
  if (c.kind == operation::reduce_scatter) {
    plan.kind = reduction::shape::scattered;
    const std::size_t length = block_length(comm, a.in.count);
    if (in.data() != out.data() || in.size() != out.size()) require_length(a.out.count, length);
    out = out.first(length * a.element->size);
    if (in.data() != out.data()) require_apart(out, in, in.data() + index(comm.rank) * out.size());
  } else if (c.root == everyone || c.root == comm.rank) {
    if (c.kind == operation::inclusive_scan || c.kind == operation::exclusive_scan)
      plan.kind = reduction::shape::prefixes;
    require_length(a.out.count, a.in.count);
    require_apart(in, out, out.data());
  }
  use_buffers(comm, c, c.kind == operation::min_max_sum ? *a.terms : in, out,
              {.is_output = c.kind == operation::allreduce && in.data() != out.data()});
  return plan;
}

}  // namespace shmwin::detail
