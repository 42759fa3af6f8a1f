#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/comm/control_memory.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/memory/arena.hpp>
#include <shmwin/detail/memory/pool_view.hpp>
#include <shmwin/detail/observe/standard_observers.hpp>
#include <shmwin/detail/os/pages.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>
#include <shmwin/detail/os/threads.hpp>
#include <shmwin/detail/p2p/mailbox.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/sync/channel_memory.hpp>

namespace shmwin::detail {

/// The ranks of one communicator that live in this process, and what they have in common: the backend, the channels and
/// the pool. The group that the backend started owns the pool, and has its control memory in the pool's first slab.
class group final : finalize_listener {
 public:
  using channel_list = std::array<channel_memory*, 2>;

  /// For the ranks that the backend started. Collective over the host's processes.
  [[gnu::cold]] explicit group(std::shared_ptr<host> backend) : group(std::move(backend), nullptr, 1) {
    if (home->config.statistics || home->config.trace) observers_ = start_standard_observers(*home, own_ranks);
    home->initial_threads = list_threads();
    map_control_memory();
    home->listener = this;
  }

  /// For ranks that were split off from `parent`, and have allocated and cleared their `channels`.
  [[gnu::cold]] group(std::shared_ptr<host> backend, const std::shared_ptr<group>& parent, std::uint64_t messages,
                      channel_list channels)
      : group(std::move(backend), first_of(parent), messages) {
    channels_ = channels;
    common_slabs.insert(parent->common_slabs);
    home->listener = this;
  }

  group(const group&) = delete;
  group& operator=(const group&) = delete;

  ~group() {
    if (std::exchange(home->listener, nullptr) != nullptr && !is_in_forked_child()) wind_up();
    if (!first_) leave_node();
  }

  /// The group that the backend started, from which `g` stems.
  static std::shared_ptr<group> first_of(const std::shared_ptr<group>& g) { return g->first_ ? g->first_ : g; }

  /// This process is a forked child of one of the ranks' own.
  [[nodiscard]] bool is_in_forked_child() const { return is_child_; }

  /// A number for the start of a slab that is the same in every process, and far from those of all other slabs.
  [[nodiscard]] std::uint64_t position_of(const slab& s) const {
    return mix(origin().control_.header().token, s.start) / 2;
  }

  /// Whether its node has members in other processes.
  [[nodiscard]] bool spans_processes() const { return members.size() != own_ranks.size(); }

  [[nodiscard]] const group& origin() const { return first_ ? *first_ : *this; }
  [[nodiscard]] const std::shared_ptr<group>& first() const { return first_; }
  [[nodiscard]] rank_state& presence_of(int rank) const { return origin().per_rank_[index(ranks[rank].thread)]->self; }

  [[nodiscard]] mailbox& mailbox_of(int rank) const { return origin().per_rank_[index(ranks[rank].thread)]->mail; }

  [[nodiscard]] range_lock& get_range_lock(int rank) const {
    return origin().per_rank_[index(ranks[rank].thread)]->updates;
  }

  /// A node of a communicator that spans nodes has two channels. Calls are matched on the first. Those that span nodes
  /// then move their data on the second, so a slow network never delays a window's call.
  [[nodiscard]] static std::size_t channel_count(bool spans_nodes) { return spans_nodes ? 2 : 1; }
  [[nodiscard]] std::size_t channel_count() const { return channel_count(ranks.node_count() > 1); }
  [[nodiscard]] channel_memory& channel_at(std::size_t channel, int member) const { return channels_[channel][member]; }

  /// The bytes of flags, staging and inboxes for all ranks that the backend started on this node.
  [[nodiscard]] std::size_t control_size() const { return control_.size(); }

  [[nodiscard]] pool_view windows() const { return {&memory, &common_slabs, &origin().common_slabs}; }
  [[nodiscard]] observer* first_observer() const { return observers_ ? observers_.get() : home->config.observer; }

  /// Tells the ranks of other nodes that ask, now or later, that `rank` has left `scope`.
  void tell_other_nodes_of_departure(int rank, departure::cause why, departure_scope scope) const noexcept {
    if (ranks.node_count() == 1) return;
    if (why == departure::cause::unwound) home->is_cut_short = true;
    mailbox_of(rank).with_departures(
        [&](departures& gone) { gone.leave(departures::get_context(context, scope), why); });
  }

  /// Writes out what the observers of SHMWIN_TRACE hold.
  void flush_observers() const {
    if (observers_) observers_->flush();
  }

 private:
  const std::shared_ptr<group> first_;

 public:
  const std::shared_ptr<host> home;
  const layout& ranks;
  const small_vector<int> own_ranks;   ///< Those in this process.
  const std::span<const int> members;  ///< Those on this node.
  const layout node_ranks;
  const std::uint64_t context;

 private:
  struct node_memory {
    node_memory(host& backend, bool in_shm, int first_rank) : pages(backend, in_shm), addresses(pages, first_rank) {}

    pool pages;
    arena addresses;
  };
  const std::unique_ptr<node_memory> owned_;

 public:
  pool& memory;
  arena& addresses;       ///< Those of this process.
  slab_set common_slabs;  ///< Those that all members are known to have mapped.

 private:
  static constexpr std::size_t first_slab_size = std::size_t{16} << 20U;  // beyond the control memory

  group(std::shared_ptr<host> backend, std::shared_ptr<group> first, std::uint64_t messages)
      : first_(std::move(first)),
        home(std::move(backend)),
        ranks(home->ranks),
        own_ranks(ranks_of_process()),
        members(ranks.members()),
        node_ranks(ranks.subset(members)),
        context(messages),
        owned_(first_ ? nullptr
                      : std::make_unique<node_memory>(*home, spans_processes(), ranks[own_ranks[0]].local_rank)),
        memory(origin().owned_->pages),
        addresses(origin().owned_->addresses) {}

  /// What a rank keeps for all communicators that stem from the first.
  struct per_rank {
    per_rank(host& backend, const control_memory& control, int rank)
        : self(backend, control.header().node, control.controls(), rank),
          mail(self, rank, control.inboxes()),
          updates(control.get_range_locks(), index(self.local_rank())) {}

    rank_state self;
    mailbox mail;
    range_lock updates;
  };

  [[nodiscard]] small_vector<int> ranks_of_process() const {
    small_vector<int> found;
    for (const int rank : ranks.members()) {
      if (ranks[rank].process == ranks.process()) found.push_back(rank);
    }
    return found;
  }

  void map_control_memory() {
    const std::size_t bytes = control_size() + first_slab_size;
    const slab* const first = memory.space.map_from_backend(bytes);
    if (home->everywhere(first != nullptr && set_up_ranks(first->span()))) return start_pool(*first);
    if (first == nullptr) cannot_map(bytes, spans_processes());
    const headroom room = memory_headroom(spans_processes());
    if (spans_processes()) release_pages(first->span());
    raise<memory_error>({"out of memory on a node: this one needs ", byte_count(control_size()), " for ",
                         members.size(), " ranks to communicate, and has ", byte_count(room.bytes), " free ",
                         room.where, "; ", room.remedy});
  }

  void start_pool(const slab& first) {
    memory.attach(control_.header().shared);
    common_slabs.insert(0);
    if (own_ranks[0] == members.front()) addresses.adopt(first, control_size());
    has_pool_ = true;
  }

  /// The last process to leave gives the pages back, since MPI's windows are only freed by agreement.
  void leave_node() {
    memory.detach();
    for (const slab& s : memory.space.slabs.all()) {
      memory.sanitizer.lift(s.span());
      for (const std::unique_ptr<per_rank>& r : per_rank_) r->self.rank->windows.remove_slab(addresses_of(s.span()));
    }
    per_rank_.clear();
    if (!has_pool_ || is_in_forked_child() || !spans_processes()) return;
    if (control_.header().departed.fetch_add(own_ranks.size()) + own_ranks.size() != members.size()) return;
    for (const slab& s : memory.space.slabs.all()) {
      if (!node_space::is_sparse(s.start)) release_pages(s.span());
    }
  }

  bool set_up_ranks(byte_span slab) {
    control_.lay_out_at(slab.data());
    channels_ = {control_.channel(0), control_.channel(channel_count() - 1)};
    for (const int rank : own_ranks) {  // NOLINT(readability-use-anyofallof): it does more than test
      // A process's own memory needs no committing: it cannot raise SIGBUS.
      if (spans_processes() && !control_.commit(ranks[rank].member)) return false;
      if (rank == members.front()) control_.header().token = random_token();
      per_rank_.push_back(std::make_unique<per_rank>(*home, control_, rank));
      per_rank_.back()->mail.open(context);
    }
    return true;
  }

  /// Outside `run` there is no call to throw from, so what was forgotten is printed.
  void wind_up() const noexcept try {
    flush_observers();
    for (const std::unique_ptr<per_rank>& r : per_rank_) {
      if (r->self.closed || r->self.failed()) continue;
      r->mail.with_departures([](departures& gone) { gone.leave(departures::whole_run); });
      const std::string message = r->mail.describe_unreceived();
      const std::string request = request_state::describe_any(r->self);
      if (!message.empty()) std::fprintf(stderr, "shmwin: %s\n", message.c_str());
      if (!request.empty()) std::fprintf(stderr, "shmwin: the request from %s is still pending\n", request.c_str());
    }
  } catch (const std::bad_alloc&) {
    std::fputs("shmwin: no memory to check for forgotten messages\n", stderr);
  }

  void before_finalize() noexcept override {
    for (const int rank : own_ranks) {
      if (presence_of(rank).in_run || presence_of(rank).progress->busy()) home->is_cut_short = true;
      for (const departure_scope scope : {departure_scope::communicator, departure_scope::halos})
        tell_other_nodes_of_departure(rank, departure::cause::finalised, scope);
    }
  }

  void at_finalize() noexcept override {
    wind_up();
    for (const std::unique_ptr<per_rank>& r : per_rank_) r->self.closed = true;
    for (const int rank : own_ranks) {
      for (std::size_t channel = 0; channel < channel_count(); ++channel)
        channel_at(channel, ranks[rank].member).gone = departure{departure::cause::finalised, false, false};
    }
    for (const std::unique_ptr<per_rank>& r : per_rank_) {
      while (r->self.is_leaving) ::sched_yield();
    }
  }

  void in_forked_child() noexcept override {
    is_child_ = true;
    for (const std::unique_ptr<per_rank>& r : per_rank_) {
      r->self.closed = true;
      r->self.rank->reset_locks();
    }
  }

  control_memory control_{members.size(), channel_count()};
  channel_list channels_{};
  std::vector<std::unique_ptr<per_rank>> per_rank_;
  std::shared_ptr<standard_observers> observers_;
  bool has_pool_ = false;
  bool is_child_ = false;
};

}  // namespace shmwin::detail
