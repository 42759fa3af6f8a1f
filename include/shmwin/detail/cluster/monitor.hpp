#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <shmwin/detail/cluster/call_log.hpp>
#include <shmwin/detail/cluster/deadlock_probe.hpp>
#include <shmwin/detail/comm/endpoint.hpp>

namespace shmwin::detail {

/// Finds out why a rank waits for another node. It does nothing until a wait has become long.
///
/// A rank accepts no data from a call that differs, so one that needs any waits. It then sends a digest of its log to
/// the rank that it awaits. That rank fails if it can name the two calls, and otherwise answers with a digest about the
/// first that differs.
class monitor final : public cluster_watch, progress_hook {
 public:
  /// Gives a communicator that spans nodes its log, and its rank a monitor.
  [[gnu::cold]] static void attach(const comm_state& comm) {
    endpoint& end = comm.owner;
    end.log = std::make_shared<call_log>(comm.rank, comm.context);
    if (comm.rank == end.shared->own_ranks[0]) end.shared->home->log = end.log;
    const std::scoped_lock guard{*comm.self().progress};
    if (!comm.self().other_nodes) comm.self().other_nodes = std::make_unique<monitor>(comm.self(), end.mail);
    end.mail.gone.attach(comm.context, *end.shared->home->net, comm.ranks[comm.rank]);
    std::erase_if(of(comm).logs_, [](const auto& entry) { return entry.second.expired(); });
    of(comm).logs_[comm.context] = end.log;
  }

  static monitor& of(const comm_state& comm) { return static_cast<monitor&>(*comm.self().other_nodes); }

  /// Under the progress engine's lock, as is the destructor.
  monitor(rank_state& self, mailbox& mail) : self_(self), mail_(mail), deadlocks_(self, mail.out) {
    self.progress->hooks.push_back(*this);
  }
  monitor(const monitor&) = delete;
  monitor& operator=(const monitor&) = delete;
  ~monitor() override { unlink(); }

  /// Has a digest sent to `rank` of `comm`, which with `watches` is also asked to tell of its departure. The caller may
  /// hold the progress engine's lock, or not.
  [[gnu::cold]] void ask(const comm_state& comm, int rank, bool watches) {
    const std::scoped_lock guard{questions_lock_};
    questions_.push_back({comm.context, comm.ranks[rank], watches && !comm.is_near(rank)});
    has_questions_.store(true, std::memory_order_relaxed);
  }

  [[gnu::cold]] void handle(const packet& p, byte_span payload) override {
    if (p.kind == packet::type::probe) return deadlocks_.handle(p.origin, payload);
    const std::shared_ptr<call_log> log = log_of(p.subject);
    if (!log) return;
    call_log::digest theirs{};
    copy_bytes(bytes_of_one(theirs).data(), payload.data(), payload.size());
    if (const std::optional<fault> why = log->verdict(theirs)) return self_.fail(*why);
    if (const std::uint64_t number = log->first_difference(theirs))
      send(p.subject, p.origin, log->digest_about(number));
  }

  void tick(const wait_target* what, std::chrono::steady_clock::time_point now) override { deadlocks_.tick(what, now); }

 private:
  struct question {
    std::uint64_t context;
    place peer;
    bool watches;
  };

  bool advance() noexcept override {
    if (has_questions_.load(std::memory_order_relaxed) && !self_.closed && !self_.failed()) send_questions();
    return false;
  }

  [[gnu::cold]] void send_questions() noexcept try {
    const std::scoped_lock guard{questions_lock_};
    for (const question q : questions_) {
      if (const std::shared_ptr<call_log> log = log_of(q.context)) send(q.context, q.peer.origin, log->digest_about(0));
      if (q.watches) mail_.gone.watch(q.context, q.peer);
    }
    questions_.reset(0);
    has_questions_.store(false, std::memory_order_relaxed);
  } catch (...) {
    self_.fail(fault::current());
  }

  void send(std::uint64_t context, int to, const call_log::digest& local) const {
    mail_.out.send_or_drop(to, packet::about(context, packet::type::digest), bytes_of_one(local).first(local.bytes()));
  }

  [[nodiscard]] std::shared_ptr<call_log> log_of(std::uint64_t context) const {
    const auto found = logs_.find(context);
    return found != logs_.end() ? found->second.lock() : nullptr;
  }

  rank_state& self_;
  mailbox& mail_;
  std::map<std::uint64_t, std::weak_ptr<call_log>> logs_;
  spin_lock questions_lock_;
  small_vector<question> questions_;
  std::atomic<bool> has_questions_{false};
  deadlock_probe deadlocks_;
};

}  // namespace shmwin::detail
