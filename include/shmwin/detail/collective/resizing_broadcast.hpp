#pragma once

#include <array>
#include <cstddef>

#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/collective/plans.hpp>

namespace shmwin::detail {

/// A `broadcastv`. Short data travels with its length, and any other follows in a second broadcast. The root
/// waits for neither, so the two overlap.
class resizing_broadcast {
 public:
  /// Checks the arguments, and completes the signature.
  resizing_broadcast(const comm_state& comm, call& c, const resizing_args& a) : args_(a) { sign(comm, c, a); }

  /// The first broadcast.
  [[nodiscard]] transfer first(const comm_state& comm) {
    carried_ = (comm.spans_nodes() ? sizeof head_ : flag_line::first_line) - sizeof head_.length;
    data_ = args_.in_bytes();
    head_.length = data_.size();
    if (comm.rank == args_.root && data_.size() <= carried_) copy_bytes(head_.start.data(), data_.data(), data_.size());
    return transfer::broadcast_of(bytes_of_one(head_).first(sizeof head_.length + carried_), args_.root);
  }

  /// The second, once the first is over. It may have no data, and is then not made.
  [[nodiscard]] transfer second(const comm_state& comm) {
    const bool is_carried = head_.length <= carried_;
    if (comm.rank != args_.root) data_ = {args_.resize({&head_.length, 1}), head_.length};
    if (comm.rank != args_.root && is_carried) copy_bytes(data_.data(), head_.start.data(), head_.length);
    return transfer::broadcast_of(is_carried ? byte_span{} : data_, args_.root);
  }

 private:
  struct head {
    std::size_t length;
    std::array<std::byte, 504> start;  // between nodes, where a few hundred bytes more cost nothing
  };

  const resizing_args args_;
  std::size_t carried_ = 0;
  byte_span data_;
  head head_{};
};

inline task start(const comm_state& comm, resizing_broadcast& plan) {
  co_await start(comm, plan.first(comm));
  if (const transfer rest = plan.second(comm); rest.in.bytes != 0) co_await start(comm, rest);
}

}  // namespace shmwin::detail
