#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <shmwin/detail/entry/halos.hpp>
#include <shmwin/dispatch/detail/operands.hpp>
#include <shmwin/op.hpp>

namespace shmwin {

/// An array of `T`s that a call writes, as deduced from a forwarding reference.
template <class B, class T>
concept output_of = output<B> && buffer_of<B, T>;

/// A plan by which ranks get copies, the *ghosts*, of elements that others own. `make_halo` makes one.
///
/// A rank's *neighbours* are those of which it has ghosts, and those that have ghosts of it. It waits for them alone,
/// and they must make the same calls on this halo in the same order. The arrays may differ from call to call. An array
/// that is too short is its rank's usage_error, before anything is sent.
template <shareable T, backend_policy Backend>
class halo {
 public:
  using value_type = T;          ///< Of the elements.
  using backend_type = Backend;  ///< Of its communicator.

  /// Is empty: any call on it is a usage_error.
  halo() = default;
  /// For the library's own use.
  explicit halo(std::shared_ptr<detail::halo_view> plan) : plan_(std::move(plan)) {}

  /// Requests stay valid.
  halo(halo&&) noexcept = default;
  /// The same.
  halo& operator=(halo&&) noexcept = default;
  ~halo() = default;

  /// How many ghosts the caller has.
  [[nodiscard]] std::size_t ghost_count() const { return plan_ ? plan_->ghost_count : 0; }

  /// Gives every ghost its owner's value. `owned` may be changed as soon as this returns.
  template <buffer_of<T> Owned, output_of<T> Ghosts>
  void exchange(const Owned& owned, Ghosts&& ghosts, call_site site = call_site::current()) {
    detail::use_halo(plan_, args_of(owned, ghosts, false, nullptr, site));
  }

  /// The same in one array. If the halo was made without places, the ghosts are its last elements.
  template <output_of<T> Field>
  void exchange(Field&& field, call_site site = call_site::current()) {
    detail::use_halo(plan_, args_of(field, field, true, nullptr, site));
  }

  /// The non-blocking form. Until it is done, the ghosts may not be used, nor `owned` changed.
  template <buffer_of<T> Owned, output_of<T> Ghosts>
  [[nodiscard]] request<> iexchange(Owned&& owned, Ghosts&& ghosts, call_site site = call_site::current()) {
    return launch<detail::kept<Owned>, kept_output<Ghosts>>(std::forward<Owned>(owned), ghosts, false, nullptr, site);
  }

  /// The same in one array. Elements that no rank has ghosts of may be changed meanwhile.
  template <output_of<T> Field>
  [[nodiscard]] request<> iexchange(Field&& field, call_site site = call_site::current()) {
    return launch<kept_output<Field>, kept_output<Field>>(field, field, true, nullptr, site);
  }

  /// Combines each owned element with its ghosts: its own value first, then by rank, then in the order of the ghosts.
  /// On a grid, the row-major order of the blocks replaces that of the ranks.
  template <buffer_of<T> Ghosts, output_of<T> Owned, operation_on<T> Op>
  void accumulate(const Ghosts& ghosts, Owned&& owned, Op op, call_site site = call_site::current()) {
    const auto erased = detail::halo_operation::of<T>(op);
    detail::use_halo(plan_, args_of(owned, ghosts, false, &erased, site));
  }

  /// The same in one array.
  template <output_of<T> Field, operation_on<T> Op>
  void accumulate(Field&& field, Op op, call_site site = call_site::current()) {
    const auto erased = detail::halo_operation::of<T>(op);
    detail::use_halo(plan_, args_of(field, field, true, &erased, site));
  }

  /// The non-blocking form. Until it is done, the ghosts may not be changed, nor the elements that they copy used.
  template <buffer_of<T> Ghosts, output_of<T> Owned, operation_on<T> Op>
  [[nodiscard]] request<> iaccumulate(Ghosts&& ghosts, Owned&& owned, Op op, call_site site = call_site::current()) {
    return launch<kept_output<Owned>, detail::kept<Ghosts>>(owned, std::forward<Ghosts>(ghosts), false, std::move(op),
                                                            site);
  }

  /// The same in one array.
  template <output_of<T> Field, operation_on<T> Op>
  [[nodiscard]] request<> iaccumulate(Field&& field, Op op, call_site site = call_site::current()) {
    return launch<kept_output<Field>, kept_output<Field>>(field, field, true, std::move(op), site);
  }

 private:
  template <class Out>
  using kept_output = std::conditional_t<detail::handle<Out>, std::remove_cvref_t<Out>, Out>;

  template <class Array>
  void check_extents(const Array& array) const {
    if constexpr (detail::has_extents<Array>) {
      if (plan_) plan_->check_field_extents(buffer_traits<Array>::extents(array));
    }
  }

  template <class Owned, class Ghosts>
  detail::halo_args args_of(Owned& owned, Ghosts& ghosts, bool is_one_array, const detail::halo_operation* op,
                            call_site site) const try {
    check_extents(owned);
    check_extents(ghosts);
    return {detail::erased(detail::elements<T>(owned), detail::order_of(owned)),
            detail::erased(detail::elements<T>(ghosts), detail::order_of(ghosts)), is_one_array, op, site};
  } catch (const error&) {
    detail::rethrow_from(detail::halo_call_with(op), site);
  }

  /// A request holds its arrays as `Owned` and `Ghosts`. `Op` is `nullptr_t` in an exchange.
  template <class Owned, class Ghosts, class Op>
  request<> launch(auto&& owned, auto&& ghosts, bool is_one_array, Op op, call_site site) {
    constexpr bool exchanges = std::is_null_pointer_v<Op>;
    if constexpr (exchanges && detail::borrowed<Owned> && detail::borrowed<Ghosts>) {
      return request<>{detail::launch_halo(plan_, args_of(owned, ghosts, is_one_array, nullptr, site))};
    } else {
      struct operands {
        Owned owned;
        Ghosts ghosts;
        Op op;
        detail::halo_operation erased{};
      };
      auto kept = std::make_unique<detail::kept_on_heap<operands>>(
          std::forward<decltype(owned)>(owned), std::forward<decltype(ghosts)>(ghosts), std::move(op));
      operands& o = kept->operands;
      if constexpr (!exchanges) o.erased = detail::halo_operation::of<T>(o.op);
      detail::request_core started =
          detail::launch_halo(plan_, args_of(o.owned, o.ghosts, is_one_array, exchanges ? nullptr : &o.erased, site));
      started.kept = std::move(kept);
      return request<>{std::move(started)};
    }
  }

  std::shared_ptr<detail::halo_view> plan_;  // its requests share it
};

}  // namespace shmwin
