#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include <shmwin/buffer.hpp>
#include <shmwin/detail/collective/perform.hpp>

namespace shmwin::detail {

/// The blocking steps of a call that is collective over a node, such as a window's.
class node_call : public shown_values {
 public:
  /// For steps inside a call that has begun.
  explicit node_call(const comm_state& node) : shown_values(node.steps), shared(*node.owner.shared), node_(node) {}

  /// Runs `body(node_call&)` as the call `c`.
  template <class Body>
  static void run(const comm_state& comm, const call& c, Body&& body) {
    node_call x{comm.owner.node};
    perform_within_node(comm.owner.node, c, [&] { body(x); });
    x.shared.memory.space.invalidate_registrations();
  }

  /// One step, in which each member shows at most `most` bytes.
  [[gnu::noinline, gnu::flatten]] void show(byte_span mine, std::size_t most) {
    take_step(steps, step{this, mine, most});
  }

  template <class T>
  void show(const T& value) {
    show(bytes_of_one(value), sizeof value);
  }

  void barrier() { show({}, 0); }

  /// Gives all members the leader's `head` and `rest`, in one step unless they outgrow a slot.
  void spread(byte_span head, byte_span rest) {
    small_vector<std::byte> all;
    for (const byte_span part : {head, rest}) append(all, part);
    for (std::size_t at = 0; at < all.size(); at += channel::slot_size) {
      const byte_span piece = byte_span{all}.subspan(at, std::min(channel::slot_size, all.size() - at));
      show(piece.first(steps.me() == 0 ? piece.size() : 0), piece.size());
      if (steps.me() != 0) copy_bytes(piece.data(), payload(0), piece.size());
    }
    copy_bytes(head.data(), all.data(), head.size());
    copy_bytes(rest.data(), all.data() + head.size(), rest.size());
  }

  /// One step, in which each member shows the `Message` that `compose` returns, for `from` to read. If that throws a
  /// usage_error or a memory_error on any, all throw it.
  template <class Message, class Compose>
  void confer(Compose&& compose) {
    struct answer {
      Message message;
      bool ok;
    };
    answer mine{};
    mine.ok = succeeds([&] { mine.message = compose(); });
    show(mine);
    for (int member = 0; member < steps.size(); ++member) {
      if (!from<answer>(member).ok) settle(member);
    }
  }

  /// Runs `attempt`, and keeps a usage_error or memory_error for `settle`. True if there was none.
  template <class Attempt>
  bool succeeds(Attempt&& attempt) {
    try {
      attempt();
      return true;
    } catch (const usage_error&) {
      problem_ = fault::current();
    } catch (const memory_error&) {
      problem_ = fault::current();
    }
    return false;
  }

  /// Throws `member`'s kept error on all members, which must all know by now that it has one.
  [[gnu::cold]] void settle(int member) {
    node_.wait(share_fault_of(steps, member, problem_));
    throw_if_any(problem_);
  }

  /// One step, after which all members throw if `attempt` failed on any.
  template <class Attempt>
  void together(Attempt&& attempt) {
    confer<bool>([&] { return attempt(), true; });
  }

  /// Runs `check`, which has the same outcome on all members, so that its usage_error needs no step.
  template <class Check>
  static auto alike(Check&& check) {
    try {
      return check();
    } catch (const usage_error&) {
      throw agreed_fault{fault::current()};
    }
  }

  group& shared;

 private:
  const comm_state& node_;
  std::optional<fault> problem_;
};

}  // namespace shmwin::detail
