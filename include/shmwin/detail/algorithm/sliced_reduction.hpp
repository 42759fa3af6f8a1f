#pragma once

#include <algorithm>
#include <cstddef>

#include <shmwin/detail/algorithm/reach.hpp>
#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/algorithm/transfer.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/progress/task.hpp>

namespace shmwin::detail {

/// A reduction within a node in which each member combines one slice of the elements, for all ranks. If all inputs are
/// mapped by all members they are read in place, and if all outputs are too, they are written in place. Otherwise the
/// data passes through the slots, each of which holds a piece of every slice.
class sliced_reduction {
 public:
  sliced_reduction(const comm_state& comm, const reduction& plan)
      : comm_(comm),
        steps_(comm.steps),
        plan_(plan),
        me_(comm.steps.me()),
        size_(comm.steps.size()),
        write_(plan.wanted(std::max(plan.root, 0), size_).size() * plan.op.size),
        pointers_(4 * index(size_)) {}

  /// Whether a slot holds an element of every slice.
  [[nodiscard]] bool can_stage() const { return piece_length() != 0; }
  [[nodiscard]] bool reads_in_place() const { return reads_in_place_; }
  [[nodiscard]] bool writes_in_place() const { return writes_in_place_; }

  /// One step, in which the members find out whose buffers they can reach.
  task compare_addresses() {
    const byte_span out{plan_.out, plan_.wanted(me_, size_).size() * plan_.op.size};
    const addresses mine{address_for_all(comm_, plan_.input({0, plan_.count})), address_for_all(comm_, out)};
    reads_in_place_ = writes_in_place_ = true;
    shown_values all{steps_};
    co_await all.showing(mine);
    for (int member = 0; member < size_; ++member) {
      const auto theirs = all.from<addresses>(member);
      const bool is_written = !plan_.scatters() && !plan_.wanted(member, size_).empty();
      reads_in_place_ = reads_in_place_ && theirs.in != 0;
      writes_in_place_ = writes_in_place_ && reads_in_place_ && (!is_written || theirs.out != 0);
      inputs()[index(member)] = resolve(comm_, member, theirs.in);
      outputs()[index(member)] = is_written ? resolve(comm_, member, theirs.out) : nullptr;
    }
  }

  task run() {
    const std::size_t longest = plan_.slice(0, size_).size();
    length_ = writes_in_place_ ? divide_up(longest_pushed, plan_.op.size) : even_piece(longest, piece_length(), 16);
    const auto stage_operands = [this] { stage(); };
    const auto stage_results = [this] { combine(); };
    const slot_step first{{0, size_, true}, stage_operands};
    const slot_step second{{0, size_, true}, stage_results};
    for (at_ = 0; at_ < longest; at_ += length_) {
      if (!reads_in_place_) co_await stepper{steps_, first};
      find_operands();
      if (writes_in_place_ || plan_.scatters()) {
        combine();
        continue;
      }
      co_await stepper{steps_, second};
      collect();
    }
    write_.flush();
    if (writes_in_place_) co_await node_barrier(steps_);
  }

 private:
  static constexpr std::size_t longest_pushed = std::size_t{64} << 10U;  // between two choices of how to write

  struct addresses {
    address in;
    address out;
  };

  [[nodiscard]] std::span<std::byte*> inputs() { return std::span{pointers_}.subspan(0, index(size_)); }
  [[nodiscard]] std::span<std::byte*> outputs() { return std::span{pointers_}.subspan(index(size_), index(size_)); }
  [[nodiscard]] std::span<std::byte*> operands() {
    return std::span{pointers_}.subspan(2 * index(size_), index(size_));
  }
  [[nodiscard]] std::span<std::byte*> results() { return std::span{pointers_}.subspan(3 * index(size_), index(size_)); }

  [[nodiscard]] std::size_t piece_length() const {
    const std::size_t length =
        channel::slot_size / index(plan_.scans() || size_ == 1 ? size_ : size_ - 1) / plan_.op.size;
    return length >= 16 ? round_down(length, 16) : length;
  }
  [[nodiscard]] interval piece(int member) const { return plan_.slice(member, size_).part(at_, length_); }

  /// Where the current piece of `slice` lies in `member`'s slot. The member's own comes last.
  [[nodiscard]] std::byte* staged(int member, int slice) const {
    return steps_.slot(member) + position_in_stream(member, slice, size_) * length_ * plan_.op.size;
  }

  void stage() const {
    for (int member = 0; member < size_; ++member) {
      const byte_span bytes = plan_.input(piece(member));
      if (member != me_) steps_.writer(true)(staged(me_, member), bytes.data(), bytes.size());
    }
  }

  void find_operands() {
    const std::size_t offset = piece(me_).begin * plan_.op.size;
    for (int m = 0; m < size_; ++m) {
      if (m != me_) operands()[index(m)] = reads_in_place_ ? inputs()[index(m)] + offset : staged(m, me_);
    }
    operands()[index(me_)] = plan_.in + offset;
  }

  void combine() {
    const pin pinned{steps_.self()};
    const std::size_t offset = piece(me_).begin * plan_.op.size;
    std::span<std::byte*> to = results();
    if (plan_.scatters()) {
      (to = to.first(1))[0] = plan_.out + at_ * plan_.op.size;
    } else if (writes_in_place_) {
      for (std::size_t m = 0; m < to.size(); ++m) to[m] = outputs()[m] != nullptr ? outputs()[m] + offset : nullptr;
      if (plan_.root != everyone) to = to.subspan(index(plan_.root), 1);
    } else if (plan_.scans()) {
      for (int m = 0; m < size_; ++m) to[index(m)] = staged(me_, m);
    } else {
      (to = to.first(1))[0] = steps_.slot(me_);
    }
    const auto fold_by = [&](const output_writer& write) {
      if (plan_.scans()) {
        fold_prefixes(plan_.op, operands(), to, piece(me_).size(), plan_.initial, write);
      } else {
        fold(plan_.op, operands(), to, piece(me_).size(), write);
      }
      if (reads_in_place_) write.flush();
    };
    const bool pushes = writes_in_place_ && !plan_.scatters() && plan_.root != me_;
    if (!pushes || write_.streams()) return fold_by(writes_in_place_ || plan_.scatters() ? write_ : output_writer{0});
    comm_.owner.results_writer.choose(piece(me_).size() * plan_.op.size, fold_by, results()[index(me_)]);
  }

  void collect() const {
    if (plan_.wanted(me_, size_).empty()) return;
    for (int member = 0; member < size_; ++member) {
      write_(plan_.out + piece(member).begin * plan_.op.size, plan_.scans() ? staged(member, me_) : steps_.slot(member),
             piece(member).size() * plan_.op.size);
    }
  }

  const comm_state& comm_;
  channel& steps_;
  const reduction& plan_;
  const int me_;
  const int size_;
  const output_writer write_;
  bool reads_in_place_ = false;
  bool writes_in_place_ = false;
  std::size_t at_ = 0;      // how far into every slice the work has got
  std::size_t length_ = 0;  // of a piece
  small_vector<std::byte*> pointers_;
};

}  // namespace shmwin::detail
