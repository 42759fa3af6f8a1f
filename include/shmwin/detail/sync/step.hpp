#pragma once

#include <array>
#include <concepts>
#include <cstddef>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/sync/channel.hpp>

namespace shmwin::detail {

/// An algorithm that takes one step.
template <class Step>
concept one_step =
    requires(const Step& s, std::byte* payload, member_range members, const std::byte* (*payload_of)(int)) {
      { s.room() } -> std::same_as<std::size_t>;  // the most that any member writes
      s.write(payload);
      s.meanwhile();  // work that needs nobody else
      { s.sources() } -> std::same_as<member_range>;
      s.read(members, payload_of);  // given the payloads of the sources but itself
    };

/// The payloads of a step's sources, as far as they have come.
class arrivals {
 public:
  /// Spins so many times for each source that is missing, and says whether all have posted.
  bool collect(channel& steps, member_range sources, int spins) {
    if (!steps.has_shadows()) return steps.heard_from(sources);
    for (int member = polled_ < 0 ? sources.first : polled_; member < sources.last; ++member) {
      if (member == steps.me()) continue;
      const std::byte* payload = member != polled_ ? steps.glance(member) : nullptr;
      if (payload == nullptr) payload = steps.hear(member, spins);
      if (payload == nullptr) return polled_ = member, steps.note_missing({member, sources.last});
      payloads_[index(member)] = payload;
    }
    return true;
  }

  [[gnu::noinline]] void await(channel& steps, member_range sources) {
    wait(steps.self(), steps, [&] { return collect(steps, sources, 0); });
  }

  /// Ends the step.
  template <one_step Step>
  void deliver(channel& steps, const Step& step) const {
    const bool is_small_node = steps.has_shadows();
    steps.end_step(step.sources(), step.room());
    step.read(step.sources(), [&](int member) -> const std::byte* {
      return is_small_node ? payloads_[index(member)] : steps.data(member);
    });
  }

 private:
  int polled_ = -1;  // the source that is missing, whose shadow flag has had its one look
  std::array<const std::byte*, fan_in> payloads_;
};

/// Begins a step, if the channel has room for it.
template <one_step Step>
bool try_to_post(channel& steps, const Step& step) {
  if (!steps.open(step.room())) return false;
  steps.post([&](std::byte* payload) { step.write(payload); });
  step.meanwhile();
  return true;
}

/// A step that a request or a coroutine polls.
template <one_step Step>
class stepper {
 public:
  // NOLINTBEGIN(modernize-pass-by-value): moving a step copies it
  stepper(channel& steps, const Step& step) : steps_(steps), step_(step) {}

  /// For a step that has been posted.
  stepper(channel& steps, const Step& step, const arrivals& so_far)
      : steps_(steps), step_(step), is_posted_(true), arrivals_(so_far) {}
  // NOLINTEND(modernize-pass-by-value)

  bool operator()() {
    is_posted_ = is_posted_ || try_to_post(steps_, step_);
    if (!is_posted_ || !arrivals_.collect(steps_, step_.sources(), 0)) return false;
    arrivals_.deliver(steps_, step_);
    steps_.self().note_progress();
    return true;
  }

 private:
  channel& steps_;
  Step step_;
  bool is_posted_ = false;
  arrivals arrivals_;
};

/// The same step for a blocking call. Its waits are out of line and do not see the step, which so stays in registers.
template <one_step Step>
void take_step(channel& steps, const Step& step) {
  while (!try_to_post(steps, step)) [[unlikely]]
    steps.await_room(step.room());
  arrivals payloads;
  if (!payloads.collect(steps, step.sources(), steps.self().quick_spins())) [[unlikely]]
    payloads.await(steps, step.sources());
  payloads.deliver(steps, step);
}

/// A step without a payload, heard by all: a barrier.
struct empty_step {
  static std::size_t room() { return 0; }
  static void write(std::byte* /*payload*/) {}
  static void meanwhile() {}
  [[nodiscard]] member_range sources() const { return {0, members, true}; }
  static void read(member_range /*sources*/, auto /*payload_of*/) {}

  int members;
};

inline stepper<empty_step> node_barrier(channel& steps) { return {steps, {steps.size()}}; }

/// A step of a long algorithm, whose members fill their slots. It reads those of the sources itself afterwards.
struct slot_step {
  static std::size_t room() { return channel::slot_size; }
  void write(std::byte* /*slot*/) const { fill(); }
  void meanwhile() const {
    if (prepare_next) prepare_next();
  }
  [[nodiscard]] member_range sources() const { return from; }
  static void read(member_range /*sources*/, auto /*payload_of*/) {}

  member_range from;
  function_ref<void()> fill;
  function_ref<void()> prepare_next{};
};

/// What each member has shown to all others in one step. It can be read until the next.
class shown_values {
 public:
  struct step {
    [[nodiscard]] std::size_t room() const { return most; }
    void write(std::byte* payload) const { copy_bytes(payload, mine.data(), mine.size()); }
    void meanwhile() const {
      if (most <= flag_line::first_line) write(all->own_.data());
    }
    [[nodiscard]] member_range sources() const { return {0, all->steps.size(), true}; }
    void read(member_range members, auto payload_of) const {
      const int me = all->steps.me();
      const std::byte* const own = most <= flag_line::first_line ? all->own_.data() : all->steps.data(me);
      for (int m = members.first; m < members.last; ++m) all->payloads_[index(m)] = m == me ? own : payload_of(m);
    }

    shown_values* all;
    byte_span mine;
    std::size_t most;  ///< The same on all members.
  };

  explicit shown_values(channel& on) : steps(on), payloads_(index(on.size())) {}

  /// `value` must last until the step is over.
  template <class T>
  [[nodiscard]] stepper<step> showing(const T& value) {
    return {steps, {this, bytes_of_one(value), sizeof value}};
  }

  [[nodiscard]] const std::byte* payload(int member) const { return payloads_[index(member)]; }

  template <class T>
  [[nodiscard]] T from(int member) const {
    return load<T>(payload(member));
  }

  channel& steps;

 private:
  std::array<std::byte, flag_line::first_line> own_;  // a member does not read back its own flag's line
  small_vector<const std::byte*> payloads_;
};

}  // namespace shmwin::detail
