#pragma once

#include <memory>
#include <optional>
#include <utility>

#include <shmwin/detail/collective/execute.hpp>

namespace shmwin::detail {

// Non-blocking collectives. They have the same plans as blocking ones, and wait their turn in a `call_queue`.

/// A call with a plan, under way.
template <class Args>
class launched final : public queued_call {
  using plan_type = decltype(plan_of(std::declval<const comm_state&>(), std::declval<call&>(), std::declval<Args>()));
  using step_type = short_step<plan_type>;

 public:
  using queued_call::queued_call;

  [[gnu::flatten]] void prepare(const comm_state& comm, const Args& a) {
    plan_type& plan = plan_.emplace(comm, what, a).plan;
    if (comm.spans_nodes() || !step_type::suits(comm, plan)) return make_task(comm, plan);
    step_.emplace(comm.steps, short_step_of(comm, what, plan));
  }

  /// Queues a call whose step has been posted. The arguments are copies, so that the caller's stay in registers.
  [[gnu::noinline]] static std::unique_ptr<request_state> resume(const comm_state& comm, call c, plan_type plan,
                                                                 arrivals so_far) {
    auto rest = std::make_unique<launched>(c, comm.steps, comm.owner);
    rest->has_begun = true;
    rest->step_.emplace(comm.steps, short_step_of(comm, c, rest->plan_.emplace(plan).plan), so_far);
    if (c.in_windows != nullptr) rest->keep_footprint();
    comm.queue.push(*rest);
    return rest;
  }

 private:
  struct planned {
    explicit planned(const plan_type& made) : plan(made) {}
    planned(const comm_state& comm, call& c, const Args& a) : plan(plan_of(comm, c, a)) {}
    plan_type plan;
  };

  [[gnu::noinline]] void make_task(const comm_state& comm, plan_type& plan) { work = start(comm, plan); }

  [[gnu::flatten]] bool proceed() override {
    if (work || !step_ || !plan_) return work();
    if (!(*step_)()) return false;
    if constexpr (std::same_as<step_type, speculative_transfer>) {
      if (!plan_->plan.done) return make_task(plan_->plan.comm, plan_->plan), work();
    }
    return true;
  }

  std::optional<planned> plan_;
  std::optional<stepper<step_type>> step_;
};

/// It has two broadcasts, and so is always a task.
template <>
class launched<resizing_args> final : public queued_call {
 public:
  using queued_call::queued_call;

  void prepare(const comm_state& comm, const resizing_args& a) { work = start(comm, plan_.emplace(comm, what, a)); }

 private:
  std::optional<resizing_broadcast> plan_;
};

inline task across_nodes(const comm_state& comm, const call& c, task work) {
  task first = cluster_of(comm).enter(comm, c);
  if (first) co_await first;
  co_await work;
}

/// `refusal`, if given, is published when the call's turn comes in the node's own sequence.
inline void enqueue(const comm_state& comm, queued_call& c, std::unique_ptr<fault> refusal = {}) {
  if (comm.spans_nodes()) {
    const comm_state& node = comm.owner.node;
    comm.self().count_network_call();
    c.check_in = std::make_unique<queued_call>(c.what, node.steps, comm.owner);
    c.check_in->work = as_task(node_barrier(node.steps));
    c.check_in->refusal = std::move(refusal);
    c.work = across_nodes(comm, c.what, std::move(c.work));
    node.queue.push(*c.check_in);
  } else {
    c.refusal = std::move(refusal);
  }
  comm.queue.push(c);
}

/// As `refuse`, but the rank does not wait to hear whether all did.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_without_waiting(const comm_state& comm, const call& c) {
  const fault why = objection_to(comm, c);
  auto refusal = std::make_unique<queued_call>(refusal_of(c), comm.steps, comm.owner);
  refusal->work = barrier_once_entered(comm);
  refusal->belongs_to_queue = true;
  enqueue(comm, *refusal, std::make_unique<fault>(why));
  static_cast<void>(refusal.release());  // NOLINT(bugprone-unused-return-value): it is the queue's now
  why.rethrow();
}

/// Starts a short call that has the channel to itself as a blocking one starts, and otherwise does nothing. Only a call
/// that must wait gets a `pending` state, which is so made while its flag is on its way.
template <operation Kind, class Args>
bool launch_if_short(const comm_state& comm, const Args& a, std::unique_ptr<request_state>& pending) {
  if (comm.spans_nodes() || !comm.queue.empty() || comm.owner.watcher != nullptr) return false;
  bool has_begun = false;
  try {
    call what = comm.call_of(Kind, a.site);
    what.nonblocking = true;
    const auto plan = plan_of(comm, what, a);
    const auto step = short_step_of(comm, what, plan);
    const bool would_wait = what.in_windows != nullptr && what.in_windows->needs_comparison();
    if (would_wait || !is_short(comm, plan) || !comm.steps.has_room(step.room())) return false;
    perform_within_node(comm, what, [&] {
      has_begun = try_to_post(comm.steps, step);
      arrivals so_far;
      if (so_far.collect(comm.steps, step.sources(), 0)) return so_far.deliver(comm.steps, step);
      pending = launched<Args>::resume(comm, what, plan, so_far);
    });
  } catch (...) {
    if (!has_begun) return false;
    pending = std::make_unique<request_state>();
    pending->set_error(std::current_exception());
    pending->finish();
  }
  return true;
}

/// Makes a `Call`, has `prepare(Call&)` give it its work, and queues it.
template <class Call, class Describe, class Prepare>
std::unique_ptr<request_state> launch_call(const comm_state& comm, operation kind, call_site site, Describe describe,
                                           Prepare prepare) {
  const observed scope{comm, kind, true, site, describe};
  comm.self().check();
  auto started = std::make_unique<Call>(comm.call_of(kind, site), comm.steps, comm.owner);
  started->what.nonblocking = true;
  try {
    prepare(*started);
  } catch (const usage_error&) {
    refuse_without_waiting(comm, started->what);
  }
  if (started->what.in_windows != nullptr) started->keep_footprint();
  enqueue(comm, *started);
  return started;
}

}  // namespace shmwin::detail
