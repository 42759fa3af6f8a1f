#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>

namespace shmwin::detail {

/// Every rank that wants a result gets all operands.
inline task reduce_by_gathering(const comm_state& comm, reduction plan) {
  const interval wanted = plan.wanted(comm.rank, comm.size());
  const heap_bytes all{plan.bytes() * index(comm.size()), plan.op.alignment};
  const transfer gather{parts::same({plan.in, plan.bytes()}), parts::back_to_back(all.data(), plan.bytes()), everyone,
                        plan.root};
  co_await start(comm, gather);
  if (wanted.empty()) co_return;
  const std::size_t count = index(plan.scans() ? comm.rank + 1 : comm.size());
  small_vector<std::byte*> pointers{2 * count};
  for (std::size_t i = 0; i < count; ++i) pointers[i] = all.data() + i * plan.bytes() + wanted.begin * plan.op.size;
  plan.evaluate(std::span{pointers}.first(count), std::span{pointers}.last(count), plan.out, wanted.size());
}

/// Every rank gets one slice of all operands, combines it, and hands out the results, a bounded piece at a time.
inline task reduce_by_slices(const comm_state& comm, reduction plan) {
  const std::size_t ranks = index(comm.size());
  const std::size_t size = plan.op.size;
  const std::size_t longest = plan.slice(0, comm.size()).size();
  const std::size_t piece_bytes = std::max(std::size_t{32} << 10U, (std::size_t{1} << 20U) / ranks);
  const std::size_t length = std::clamp<std::size_t>(piece_bytes / size, 1, longest);
  const interval wanted = plan.wanted(comm.rank, comm.size());
  const heap_bytes room{ranks * length * size, plan.op.alignment};
  small_vector<byte_span> theirs(ranks, {});  // each rank's piece, of this rank's input and then of its output
  small_vector<byte_span> mine(ranks);        // this rank's piece, of each rank's input and then of its output
  small_vector<std::byte*> operands(ranks);
  small_vector<std::byte*> results(ranks);
  for (std::size_t at = 0; at < longest; at += length) {
    const auto piece = [&](std::size_t rank) {
      return plan.slice(static_cast<int>(rank), comm.size()).part(at, length);
    };
    const auto output = [&](interval p) {
      return byte_span{plan.out + (p.begin - wanted.begin) * size, p.size() * size};
    };
    const std::size_t me = index(comm.rank);
    for (std::size_t r = 0; r < ranks; ++r) {
      theirs[r] = plan.input(piece(r));
      mine[r] = {room.data() + r * length * size, piece(me).size() * size};
      operands[r] = results[r] = mine[r].data();
    }
    operands[me] = theirs[me].data();
    mine[me] = theirs[me];
    transfer step{parts::listed(theirs.data()), parts::listed(mine.data()), everyone, everyone, true, true};
    co_await start(comm, step);

    if (!wanted.empty()) results[me] = output(piece(me)).data();
    mine[me] = {results[me], mine[me].size()};
    if (plan.scans()) {
      fold_prefixes(plan.op, operands, results, piece(me).size(), plan.initial);
    } else {
      fold(plan.op, operands, {&results[me], 1}, piece(me).size());
    }
    if (plan.scatters()) continue;

    for (std::size_t r = 0; r < ranks && !wanted.empty(); ++r) theirs[r] = output(piece(r));
    step = {plan.scans() ? parts::listed(mine.data()) : parts::same(mine[me]),
            parts::listed(theirs.data()),
            everyone,
            plan.root,
            plan.scans(),
            true};
    co_await start(comm, step);
  }
}

/// A reduction made of transfers and a local fold. It suits any element size.
inline task reduce_by_transfers(const comm_state& comm, const reduction& plan) {
  // Slices need a second round to spread the results, except in a `reduce_scatter`.
  const std::size_t longest_gathered = plan.scatters() ? 0 : std::size_t{32} << 10U;
  if (plan.bytes() <= flag_line::capacity || plan.bytes() * index(comm.size()) <= longest_gathered) {
    return reduce_by_gathering(comm, plan);
  }
  return reduce_by_slices(comm, plan);
}

}  // namespace shmwin::detail
