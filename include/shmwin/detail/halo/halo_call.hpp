#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <shmwin/detail/halo/halo_round.hpp>
#include <shmwin/detail/sync/call_queue.hpp>

// How a round of a halo is waited for: at once, or as a request.
namespace shmwin::detail {

inline particulars particulars_of(const halo_plan& plan, const halo_args& args) {
  particulars p;
  for (const neighbour& n : plan.neighbours) p.bytes += n.sent(args.op != nullptr).bytes();
  return p;
}

/// A round, as a `Base` that can be waited for.
template <class Base>
class awaited_round : public Base {
 public:
  awaited_round(halo_plan& plan, const halo_args& args, bool nonblocking) : round(plan, args, nonblocking) {}

  [[nodiscard]] std::string describe() const override { return round.describe(); }
  [[nodiscard]] std::string describe_wait() const override { return round.describe_wait(); }
  [[nodiscard]] std::uint64_t context() const override { return round.comm().owner.world.context; }

  [[nodiscard, gnu::cold]] bool needs(int origin) const override {
    const int rank = round.get_plan().awaited;
    return rank != no_rank && round.comm().ranks[rank].origin == origin;
  }

  [[gnu::cold]] void check_hope() const override {
    if (misses_a_rank())
      fail_without(round.comm(), left_, describe_wait(), "that rank has finished", departure_scope::halos);
  }

  halo_round round;

 protected:
  /// A rank that has left sends nothing more. It is missed once a whole poll has looked for what it sent before.
  [[nodiscard, gnu::cold]] bool misses_a_rank() const {
    const std::uint64_t polls = round.get_plan().failed_polls;
    const int rank = round.get_plan().awaited;
    const departure how = rank != no_rank ? departure_of(round.comm(), rank, departure_scope::halos) : departure{};
    if (!how) return false;
    if (std::exchange(left_, rank) != rank) polls_before_ = round.get_plan().failed_polls, grace_ = {};
    return grace_.is_over(how.why, !round.comm().is_near(rank)) && polls >= polls_before_ + 2;
  }

 private:
  mutable int left_ = no_rank;
  mutable std::uint64_t polls_before_ = 0;
  mutable grace_period grace_;
};

/// A round of a halo that has no other pending. No other thread sees it, so it takes no lock.
class blocking_round final : public awaited_round<wait_target> {
 public:
  blocking_round(halo_plan& plan, const halo_args& args) : awaited_round(plan, args, false) {}

  void add_awaited(wait_set& awaited) const override { round.add_awaited(awaited); }

  void run() try { wait(round.comm().self(), *this, round); } catch (...) {
    leave_call(round.comm().self());
  }
};

/// A round that a `halo_queue` advances, which also says whom it waits for.
class halo_call : public awaited_round<request_state> {
 public:
  using awaited_round::awaited_round;

  void add_awaited(wait_set& awaited) const override {
    if (done()) awaited.leave_open();
  }

  [[nodiscard]] bool is_hopeless() const override { return misses_a_rank(); }

  [[nodiscard]] bool may_use(const lingering_window& window) const override {
    return window.contains(round.arrays().source) || window.contains(round.arrays().target);
  }

  /// The number of the latest earlier round that writes what this one reads, or 0.
  std::uint64_t prerequisite = 0;
};

}  // namespace shmwin::detail
