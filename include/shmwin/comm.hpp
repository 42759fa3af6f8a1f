#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/entry/comm.hpp>
#include <shmwin/fwd.hpp>

namespace shmwin {

namespace detail {

/// Collective over the backend's processes. `call` is the program's.
template <backend_policy Backend>
std::vector<comm_ptr> start_ranks(const Backend& backend, const options& opts, const char* call, call_site site) try {
  return start_ranks(backend.connect(opts));
} catch (const error&) {
  rethrow_from(call, site);
}

/// The library's own way into a communicator, a window and a grid.
struct access {
  template <class Backend>
  static const comm_view* view_of(const comm<Backend>& c) {
    return c.view_.get();
  }

  static auto& owner_of_table(auto& window) { return window.table_; }
  static auto* table_of(auto& window) { return window.table_.get(); }
  static auto* cut_of(const auto& grid) { return grid.cut_.get(); }

  template <class Backend>
  static comm<Backend> make(comm_ptr world) {
    return comm<Backend>{std::move(world)};
  }
};

}  // namespace detail

/// One rank's handle on a set of ranks. One thread at a time may use it, its `node()`, their requests and their
/// windows' collective calls. Destroying it, also by an exception, is an error only for a rank that waits for this one
/// on it.
template <backend_policy Backend>
class comm {
 public:
  using backend_type = Backend;  ///< The backend's tag.

  /// Is empty, so that it can be a global or a member: any call on it is a usage_error.
  comm() = default;

  /// For a program that already uses MPI. Collective.
  explicit comm(const Backend& backend, const options& opts = {}, call_site site = call_site::current())
    requires process_backend<Backend>
      : comm(detail::start_ranks(backend, opts, "comm", site).front()) {}

  /// Windows and requests stay valid. The other is then empty.
  comm(comm&&) noexcept = default;
  /// The same.
  comm& operator=(comm&&) noexcept = default;

  ~comm() = default;

  /// Whether it is not empty.
  explicit operator bool() const { return view_ != nullptr; }

  /// The caller's, from 0 to `size() - 1`.
  [[nodiscard]] int rank() const { return detail::checked(view_.get()).rank; }
  /// The number of ranks.
  [[nodiscard]] int size() const { return detail::checked(view_.get()).rank_count; }

  /// Nodes are numbered from 0, in the order of their lowest rank.
  [[nodiscard]] int node_count() const { return detail::node_count(view_.get()); }

  /// Throws usage_error if there is no such rank.
  [[nodiscard]] int node_of(int rank, call_site site = call_site::current()) const {
    return detail::node_of(view_.get(), rank, "node_of", site);
  }

  /// Whether `rank` is on the caller's node, and so has a segment in its windows.
  [[nodiscard]] bool shares_memory(int rank, call_site site = call_site::current()) const {
    const int there = detail::node_of(view_.get(), rank, "shares_memory", site);
    return there == node_of(this->rank());
  }

  /// The ranks that share memory with the caller, in rank order.
  [[nodiscard]] comm& node() { return node_ ? *node_ : *this; }
  /// The same.
  [[nodiscard]] const comm& node() const { return node_ ? *node_ : *this; }

  /// The ranks that pass the same `color`, ordered by `key` and then by rank; nothing for a negative colour.
  /// Collective. The result has its own sequence of calls and its own windows, and fails together with this one.
  [[nodiscard]] std::optional<comm> split(int color, int key, call_site site = call_site::current()) const {
    detail::comm_ptr part = detail::split(view_.get(), color, key, site);
    return part ? std::optional{comm{std::move(part)}} : std::nullopt;
  }

  /// An `MPI_Comm` of the same ranks, for the application's own calls. It lasts as long as this object.
  /// If this came from `split` and spans nodes, the first call is collective, and so is the first on its `node()`.
  [[nodiscard]] auto native_handle(call_site site = call_site::current()) const
    requires process_backend<Backend>
  {
    return Backend::native_handle(view_.get(), site);
  }

  /// Switches the observer of this rank's calls on this communicator, its `node()` and their windows, and returns the
  /// one before. Null switches it off. Communicators split off later start with the same.
  observer* observe(observer* watcher) const {  // NOLINT(modernize-use-nodiscard)
    return detail::observe(view_.get(), watcher);
  }

  /// Ends every other rank's waits with a peer_error that carries `why`. `run` does this for an exception; a thread
  /// of a `thread_group` that cannot go on must do it itself.
  void fail(std::string_view why) const { detail::fail(view_.get(), why); }

 private:
  friend detail::access;

  explicit comm(detail::comm_ptr world) : view_(std::move(world)), node_(new comm{detail::node_of(view_), nullptr}) {}
  comm(detail::comm_ptr node, std::nullptr_t /*no_node*/) : view_(std::move(node)) {}

  detail::comm_ptr view_;
  std::unique_ptr<comm> node_;
};

}  // namespace shmwin
