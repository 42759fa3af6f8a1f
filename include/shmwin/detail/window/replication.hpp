#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <shmwin/detail/collective/execute.hpp>
#include <shmwin/detail/window/node_wide_window.hpp>
#include <shmwin/detail/window/produced_segments.hpp>

namespace shmwin::detail {

/// The stages of `replicate`. The table is a fixed window in which the members' segments are equal slices.
class replication {
 public:
  static constexpr label copied{"from a range"};
  static constexpr label filled{"by a fill"};
  static constexpr label produced{"of a length that is not known"};

  /// `count()` may throw usage_error. With a root, only its count matters.
  replication(const comm_state& comm, const element_kind& element, std::optional<int> root, const label& form,
              function_ref<std::size_t()> count, call_site site)
      : comm_(comm),
        element_(element),
        scope_(comm_, operation::replicate, site, {root.value_or(no_rank)}),
        call_(comm_.call_of(operation::replicate, site)) {
    call_.reduction = &form;
    call_.element = element.name;
    try {
      if (root) comm_.ranks.require(call_.root = *root, "root");
      if (!root || *root == comm_.rank) count_ = count();
      if (!root) call_.length = count_;
    } catch (const usage_error&) {
      refuse(comm_, call_);
    }
    share_count();
  }

  void allocate(initialiser initialise) {
    memory_ = window_on_every_node(comm_, call_, element_, slice(comm_.rank).size(), initialise);
  }

  /// In place of that. The root's `produce` asks for room as it goes, and returns its count. The table stays where that
  /// has written it, and only the other nodes get a fixed window.
  void produce_with(producer produce) {
    const bool is_at_root = comm_.is_near(call_.root);
    std::unique_ptr<produced_segments> growing;
    on_every_node(comm_, call_, [&] {
      if (is_at_root) growing = produced_segments::make(comm_, element_, call_.root, call_.site);
    });
    call_program([&] {
      if (comm_.rank == call_.root) count_ = produce([&](std::size_t count) { return growing->make_room_for(count); });
    });
    share_count();
    on_every_node(comm_, call_, [&] {
      if (is_at_root) return growing->seal(count_, call_.site), void(memory_ = std::move(growing));
      memory_ =
          std::make_unique<fixed_segments>(comm_, element_, slice(comm_.rank).size(), nullptr, call_.site, call_.kind);
    });
  }

  /// Each rank of the root's node fetches its own slice, whose pages it has just committed.
  void copy_from_root(byte_span source) {
    small_vector<byte_span> slices;
    for (const int rank : comm_.members) {
      if (comm_.rank == call_.root)
        slices.push_back(source.subspan(slice(rank).begin * size_, slice(rank).size() * size_));
    }
    const byte_span mine{memory_->own().data, memory_->own().size * size_};
    const transfer plan{
        parts::listed(slices.data()), parts::same(mine), comm_.ranks[call_.root].member, everyone, true, true};
    stage([&] {
      if (comm_.is_near(call_.root)) wait_for_task(comm_.spans_nodes() ? comm_.owner.node_part : comm_, plan);
    });
  }

  void fill_with(function_ref<void(std::byte*, interval)> fill) {
    call_program([&] {
      const interval part = call_.root == everyone ? slice(comm_.rank) : interval{0, count_};
      if (call_.root == everyone || call_.root == comm_.rank) fill(memory_->data() + part.begin * size_, part);
    });
  }

  /// Sends the root's node's table to the others.
  std::unique_ptr<segment_table> finish() {
    stage([&] {
      if (comm_.spans_nodes() && call_.root != everyone) {
        const byte_span all{memory_->data(), count_ * size_};
        comm_.wait(cluster_of(comm_).broadcast_array(comm_, all, comm_.ranks.node_of(call_.root)));
      }
      comm_.wait(as_task(node_barrier(comm_.steps)));
    });
    return std::move(memory_);
  }

 private:
  template <class Body>
  void stage(Body body) const {
    perform(comm_, call_, body);
  }

  void share_count() {
    const bool is_rooted = call_.root != everyone;
    is_rooted ? stage([&] { wait_for_task(comm_, transfer::broadcast_of(bytes_of_one(count_), call_.root)); })
              : perform_barrier(comm_, call_);
    scope_.update({is_rooted ? call_.root : no_rank, any_tag, count_ * size_});
  }

  /// If it throws, its rank gets that exception and the others a peer_error, and all can go on. A table that outgrows
  /// the memory is a memory_error on all.
  void call_program(function_ref<void()> write) const {
    try {
      const callback_scope scope{{.observing = running_callback.observing, .inside = &comm_.owner}};
      write();
    } catch (...) {
      try {
        fault why = fault::current();
        if (call_.reduction != &produced || why.kind != fault_kind::memory)
          why = fault::of(fault_kind::peer, text({"the fill of rank ", comm_.rank, " failed: ", why.message.data()}));
        stage([&] { comm_.wait(agree(comm_, &why)); });
      } catch (const error&) {  // NOLINT(bugprone-empty-catch): this rank's own exception says more
      }
      throw;
    }
    stage([&] { comm_.wait(agree(comm_, nullptr)); });
  }

  [[nodiscard]] interval slice(int rank) const {
    return even_part(count_, index(comm_.ranks[rank].member), comm_.members.size());
  }

  const comm_state& comm_;
  const element_kind& element_;
  observed scope_;
  call call_;
  const std::size_t size_ = element_.size;
  std::size_t count_ = 0;
  std::unique_ptr<segment_table> memory_;
};

}  // namespace shmwin::detail
