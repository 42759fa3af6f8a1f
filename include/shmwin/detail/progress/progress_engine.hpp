#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>

#include <shmwin/detail/base/chain.hpp>
#include <shmwin/detail/base/recursive_spin_lock.hpp>
#include <shmwin/detail/base/spin_lock.hpp>

namespace shmwin::detail {

class request_state;
class wait_set;

/// Work that goes on in the background of a rank's waits.
class progress_hook : public link<progress_hook> {
 public:
  /// Does what can be done without waiting, and says whether that was anything. Errors go to the requests concerned.
  /// It may unlink itself, and no other.
  virtual bool advance() noexcept = 0;

  enum class send_state : std::uint8_t { idle, pending, moved };

  /// For the `background_sender`: advances sends within the node, and calls neither the backend nor the program.
  virtual send_state advance_on_node_sends() noexcept { return send_state::idle; }

  /// Adds the ranks that could make it move.
  virtual void add_awaited(wait_set& /*awaited*/) {}

 protected:
  ~progress_hook() = default;
};

/// All progress hooks of one rank, over all its communicators. Different threads may be using those, so this is also
/// the lock that guards them.
class progress_engine {
 public:
  bool try_lock() {
    if (lock_.try_lock()) [[likely]]
      return true;
    if (backend_lock != nullptr) backend_lock->yield_if_owned();
    return false;
  }

  void lock() {
    while (!try_lock()) ::sched_yield();
  }

  void unlock() { lock_.unlock(); }
  void count(int change) { count_.store(count_.load(std::memory_order_relaxed) + change, std::memory_order_release); }

  /// Whether any operation is under way. Needs no lock.
  [[nodiscard]] bool busy() const { return count_.load(std::memory_order_acquire) != 0; }

  /// Takes the lock, or leaves the work to the thread that has it.
  bool advance() {
    if (!try_lock()) return false;
    const bool moved = advance_all();
    unlock();
    return moved;
  }

  /// Under the lock.
  bool advance_all() {
    bool moved = false;
    for (progress_hook& a : hooks) moved = a.advance() || moved;
    return moved;
  }

  /// Has each mailbox look at the network when it is next advanced. Needs no lock.
  void ask_for_packets() { asked_.store(times_asked() + 1, std::memory_order_relaxed); }
  [[nodiscard]] unsigned times_asked() const { return asked_.load(std::memory_order_relaxed); }

  /// The lock that hooks take for a call of the backend, if there is one. A callback of the backend that calls shmwin
  /// holds it already, and so takes the two locks in the opposite order. It gives way, which avoids the deadlock.
  recursive_spin_lock* backend_lock = nullptr;
  chain<progress_hook> hooks;
  chain<request_state> under_way;
  std::uint64_t moves = 0;  ///< Grows whenever any thread has handled a packet or ended a call.

 private:
  spin_lock lock_;
  std::atomic<int> count_{0};
  std::atomic<unsigned> asked_{0};
};

}  // namespace shmwin::detail
