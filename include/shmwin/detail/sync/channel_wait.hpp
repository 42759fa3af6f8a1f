#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/wait_record.hpp>
#include <shmwin/detail/progress/wait_target.hpp>
#include <shmwin/detail/sync/channel_diagnosis.hpp>
#include <shmwin/detail/sync/channel_memory.hpp>

namespace shmwin::detail {

/// The members `first` to `last - 1`.
struct member_range {
  int first;
  int last;
  bool for_all = false;  ///< As a step's sources: every member has the same, so their flags can climb a tree.
};

/// A channel as something to wait on: whom a member is waiting for, whether they have left, and how they are woken.
class channel_wait : public wait_target {
 public:
  [[nodiscard]] rank_state& self() const { return self_; }
  [[nodiscard]] int me() const { return me_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  [[nodiscard]] std::uint64_t call_step() const { return call_step_; }
  [[nodiscard]] channel_memory& memory_of(int member) const { return memory_[member]; }

  [[nodiscard]] departure departure_of(int member) const {
    return memory_[member].gone.load(std::memory_order_acquire);
  }

  /// Tells members who wait for another step that there will be none.
  void depart(departure how) {
    memory_[me_].gone.store(how, std::memory_order_release);
    wake_members();
  }

  [[gnu::noinline]] void wake_members() const {
    for (int member = 0; member < size_; ++member) self_.wake(local_rank_of(member));
  }

  /// For a poll that finds nothing from a rank which has left. Throws, unless the call can still end.
  [[gnu::cold, gnu::noinline]] void miss(int rank, departure how, grace_period& left) const {
    const call_report mine = memory_[me_].log.report(call_step_);
    const bool leaves_run = mine.kind == operation::leave;
    const bool is_near = ranks_.is_near(rank);
    if (how.keeps_windows && (mine.window != 0 || leaves_run)) return;
    // A rank of this process that is still in its body may be about to finalise MPI too.
    if (leaves_run && how.why == departure::cause::finalised && !self_.has_process_finished()) return;
    if (!left.is_over(how.why, !is_near)) return;
    self_.fail_without(
        how.why, is_near ? ranks_[rank].local_rank : -1,
        text({"rank ", members_[index(me_)], " called ", mine.describe()}),
        text({"rank ", rank,
              how.why == departure::cause::finalised ? " has finalised MPI" : " has destroyed its communicator"}));
    self_.throw_failure(true);
  }

  [[nodiscard]] channel_diagnosis diagnosis() const {
    return {{memory_, members_.size()}, members_, me_, calls_, call_step_};
  }

  [[nodiscard, gnu::cold]] std::string describe() const override { return diagnosis().own_call(); }
  [[nodiscard, gnu::cold]] std::string describe_wait() const override {
    return diagnosis().wait(step_,
                            remote != nullptr ? text({"rank ", remote_origin, ", or those that it waits for"}) : "");
  }
  [[nodiscard]] std::uint64_t context() const override { return context_; }

  [[gnu::cold]] void add_awaited(wait_set& awaited) const override {
    if (remote != nullptr) return remote->add_awaited(awaited);
    rank_set ranks{};
    for (int member = missing_.first; member < missing_.last; ++member) {
      if (member != me_ && flag_of(member, missing_step_).step.load() < missing_step_)
        ranks.insert(local_rank_of(member));
    }
    awaited.add_all(self_, ranks, this);
  }

  [[nodiscard, gnu::cold]] bool needs(int origin) const override {
    int rank = 0;
    while (rank < ranks_.size() && ranks_[rank].origin != origin) ++rank;
    return rank < ranks_.size();
  }

  const wait_target* remote = nullptr;  ///< The transfers between nodes that the call is waiting for.
  int remote_origin = 0;                ///< The other rank of the first, once the wait has become long.

 protected:
  channel_wait(rank_state& self, const layout& ranks, int rank, channel_memory* memory, std::uint64_t context)
      : self_(self),
        memory_(memory),
        me_(ranks[rank].member),
        size_(static_cast<int>(ranks.members().size())),
        ranks_(ranks),
        members_(ranks.members()),
        context_(context) {}
  ~channel_wait() = default;

  [[nodiscard]] flag_line& flag_of(int member, std::uint64_t step) const { return memory_[member].flag_for(step); }
  [[nodiscard]] int local_rank_of(int member) const { return ranks_[members_[index(member)]].local_rank; }

  /// For a poll that failed. Returns false.
  bool note_awaited(member_range members, std::uint64_t step) {
    missing_ = members;
    missing_step_ = step;
    return false;
  }

  [[gnu::noinline]] bool has_posted(const flag_line& c, int member, std::uint64_t step) const {
    if (c.step.load(std::memory_order_acquire) == step) return true;
    self_.awaited.store(rank_state::awaits(local_rank_of(member)), std::memory_order_relaxed);
    if (const departure how = departure_of(member); how && c.step.load() != step)
      miss(members_[index(member)], how, grace_);
    return false;
  }

  rank_state& self_;
  channel_memory* memory_;
  int me_;
  int size_;
  std::uint64_t step_ = 0;
  std::uint64_t calls_ = 0;
  std::uint64_t call_step_ = 0;

 private:
  const layout& ranks_;
  std::span<const int> members_;
  member_range missing_{};  // the members whose post of `missing_step_` the latest poll was waiting for
  std::uint64_t missing_step_ = 0;
  mutable grace_period grace_;
  std::uint64_t context_;
};

}  // namespace shmwin::detail
