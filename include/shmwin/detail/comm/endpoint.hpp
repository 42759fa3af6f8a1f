#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <shmwin/detail/comm/lease.hpp>
#include <shmwin/detail/copy/cross_memory.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/detail/progress/waiter.hpp>
#include <shmwin/detail/sync/call.hpp>
#include <shmwin/detail/sync/call_queue.hpp>
#include <shmwin/detail/sync/channel.hpp>

namespace shmwin::detail {

class endpoint;

/// The ranks that take part in an algorithm, as one of them sees it: a communicator, or its part on one node.
struct comm_state : comm_view {
  comm_state(endpoint& e, const layout& all, int own, channel& l, call_queue& q, std::uint64_t messages,
             bool is_node = false)
      : comm_view{own, all.size()},
        owner(e),
        ranks(all),
        members(all.members()),
        steps(l),
        queue(q),
        on_node(is_node),
        context(messages),
        self_(l.self()),
        spans_nodes_(members.size() != index(all.size())) {}

  [[nodiscard]] int size() const { return rank_count; }
  [[nodiscard]] bool spans_nodes() const { return spans_nodes_; }
  [[nodiscard]] bool is_near(int other) const { return ranks.is_near(other); }
  [[nodiscard]] rank_state& self() const { return self_; }

  [[nodiscard]] call call_of(operation kind, call_site site) const {
    call c{kind, site};
    c.on_node = on_node;
    c.nested = running_callback.inside == &owner;
    return c;
  }

  [[gnu::noinline]] void wait(task work) const { detail::wait(self(), steps, work); }

  /// Waits for the non-blocking calls that are ahead on this communicator's channel, after which it is the caller's.
  void take_channel() const {
    self().check();
    if (!queue.empty()) [[unlikely]]
      drain_queue();
  }

  endpoint& owner;
  const layout& ranks;
  const std::span<const int> members;  ///< The ranks on the caller's node.
  channel& steps;                      ///< Their collective channel.
  call_queue& queue;
  const bool on_node;           ///< This is `comm::node()`.
  const std::uint64_t context;  ///< Tells its messages from those of the rank's other communicators.

 private:
  [[gnu::noinline]] void drain_queue() const {
    detail::wait(self(), steps, [&] { return self().progress->advance(), queue.empty(); });
    self().check();
  }

  rank_state& self_;
  const bool spans_nodes_;
};

/// One rank's end of a communicator. Windows and requests keep it alive.
class alignas(flag_spacing) endpoint : public std::enable_shared_from_this<endpoint> {
  struct sequence {
    sequence(const group& g, int rank, std::size_t number)
        : steps(g.presence_of(rank), g.ranks, rank, &g.channel_at(number, 0), uses_tree(*g.home), g.context),
          queue(steps.self()) {}

    /// On an oversubscribed node, each level of a tree would cost every rank another time slice.
    static bool uses_tree(const host& h) {
      return h.config.shape == sync_shape::automatic ? !h.oversubscribed : h.config.shape == sync_shape::tree;
    }

    channel steps;
    call_queue queue;
  };

  const channel_leases channels_;  // outlast the group

 public:
  /// `channels` are empty for the ranks that the backend started.
  [[gnu::cold]] endpoint(std::shared_ptr<group> common, int rank, channel_leases channels)
      : channels_(std::move(channels)),
        shared(std::move(common)),
        near_(*shared, rank, 0),
        far_(shared->channel_count() > 1 ? std::make_unique<sequence>(*shared, rank, 1) : nullptr),
        world(*this, shared->ranks, rank, world_sequence().steps, world_sequence().queue, shared->context),
        node(*this, shared->node_ranks, shared->ranks[rank].member, near_.steps, near_.queue, ~shared->context, true),
        node_part(*this, shared->node_ranks, node.rank, world.steps, world.queue, 0),
        mail(shared->mailbox_of(rank)),
        windows(shared->windows()),
        watcher(shared->first_observer()),
        peer_memory(shared->members.size()),
        buffers(self().rank->windows) {}

  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;

  ~endpoint() {
    if (self().closed) return;
    if (self().failed() && !self().in_run) self().abort_other_nodes();
    if (!world.queue.empty()) shared->home->is_cut_short = true;
    depart({cause_, false, false});
    mail.close(shared->context, cause_ == departure::cause::unwound);
  }

  /// For a `comm` that an exception destroys.
  void mark_unwound() { cause_ = departure::cause::unwound; }

  /// Tells the ranks that wait for this one in `scope` that it has left. Its windows go on working.
  void leave(departure_scope scope) noexcept {
    if (self().closed) return;
    depart({cause_, true, scope == departure_scope::communicator});
    if (scope == departure_scope::communicator || halos_made != 0)
      shared->tell_other_nodes_of_departure(world.rank, cause_, scope);
  }

  /// Lets the rank's calls on any communicator recognise the memory of this one's windows.
  void index_slabs() {
    for (const std::span slabs = shared->memory.space.slabs.all(); indexed_slabs_ < slabs.size(); ++indexed_slabs_) {
      const slab& s = slabs[indexed_slabs_];
      self().rank->windows.add_slab(addresses_of(s.span()), shared->position_of(s));
    }
  }

  [[nodiscard]] rank_state& self() const { return near_.steps.self(); }

  const std::shared_ptr<group> shared;

 private:
  sequence& world_sequence() { return far_ ? *far_ : near_; }

  void depart(departure how) noexcept {
    near_.steps.depart(how);
    if (far_) far_->steps.depart(how);
  }

  departure::cause cause_ = departure::cause::destroyed;
  std::size_t indexed_slabs_ = 0;
  sequence near_;
  const std::unique_ptr<sequence> far_;

 public:
  const comm_state world;
  const comm_state node;
  const comm_state node_part;  ///< The ranks of `node` on the channel of `world`, for its calls between nodes.

  mailbox& mail;
  const pool_view windows;
  observer* watcher;
  std::shared_ptr<call_log> log;  ///< Null on one node.
  std::uint64_t windows_made = 0;
  std::uint64_t halos_made = 0;
  std::uint64_t node_array_count = 0;
  std::weak_ptr<const void> halo_membership;  ///< Alive while the rank can use halos; see `comm_handle`.
  std::uint64_t world_splits = 0;
  std::uint64_t node_splits = 0;
  peer_writer results_writer;  ///< For results written in place. Its timings include the combining.
  cross_memory peer_memory;
  bool cross_memory_denied = false;  ///< All members change this in the same step.
  footprint_finder buffers;
};

/// For an entry point. Throws usage_error if the program's `comm` is empty.
inline const comm_state& state_of(const comm_view* view) { return static_cast<const comm_state&>(checked(view)); }

}  // namespace shmwin::detail
