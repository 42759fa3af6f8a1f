#pragma once

#include <type_traits>

#include <shmwin/blocks.hpp>
#include <shmwin/comm.hpp>
#include <shmwin/op.hpp>

// A call whose buffer is none would get a list of every overload, with the cause somewhere inside. It gets one of these
// instead, whose return type puts the cause in the compiler's first line.
namespace shmwin {
namespace detail {

struct a_pointer_has_no_length_so_pass_a_span;
struct elements_that_are_pointers_or_views_mean_nothing_to_another_rank;
struct a_buffer_is_a_contiguous_range_of_trivially_copyable_elements_or_one_such_value;
struct the_element_type_lacks_the_operator_of_this_operation;
struct the_container_must_be_contiguous_and_resizable_like_a_vector_or_a_string;

template <class... Arguments>
concept any_data_pointer = ((std::is_pointer_v<std::remove_cvref_t<Arguments>> &&
                             !std::is_function_v<std::remove_pointer_t<std::remove_cvref_t<Arguments>>>) ||
                            ...);

template <class Data, class... Rest>
concept other_non_buffer = !any_data_pointer<Data, Rest...> && !buffer<Data> && !ragged_input<Data>;

template <class Data>
concept range_of_borrowers = !self_contained<std::ranges::range_value_t<Data&>>;

template <class Op, class Data>
concept lacked_by = builtin_op<std::remove_cvref_t<Op>> && !operation_on<std::remove_cvref_t<Op>, element_t<Data>>;

template <class Data, class... Rest>
concept lacks_operation = !any_data_pointer<Rest...> && buffer<Data> && (lacked_by<Rest, Data> || ...);

}  // namespace detail

/// \cond
#define SHMWIN_REFUSE(name)                                                                                            \
  template <class B, class... Arguments>                                                                               \
    requires detail::any_data_pointer<Arguments...>                                                                    \
  detail::a_pointer_has_no_length_so_pass_a_span name(const comm<B>&, Arguments&&...) = delete;                        \
  template <class B, class Data, class... Rest>                                                                        \
    requires detail::other_non_buffer<Data, Rest...> && detail::range_of_borrowers<Data>                               \
  detail::elements_that_are_pointers_or_views_mean_nothing_to_another_rank name(const comm<B>&, Data&&, Rest&&...) =   \
      delete;                                                                                                          \
  template <class B, class Data, class... Rest>                                                                        \
    requires detail::other_non_buffer<Data, Rest...>                                                                   \
  detail::a_buffer_is_a_contiguous_range_of_trivially_copyable_elements_or_one_such_value name(const comm<B>&, Data&&, \
                                                                                               Rest&&...) = delete
#define SHMWIN_REFUSE_BOTH(name) \
  SHMWIN_REFUSE(name);           \
  SHMWIN_REFUSE(i##name)

#define SHMWIN_REFUSE_OPERATION(name)               \
  template <class B, class Data, class... Rest>     \
    requires detail::lacks_operation<Data, Rest...> \
  detail::the_element_type_lacks_the_operator_of_this_operation name(const comm<B>&, Data&&, Rest&&...) = delete
#define SHMWIN_REFUSE_REDUCTION(name) \
  SHMWIN_REFUSE_BOTH(name);           \
  SHMWIN_REFUSE_OPERATION(name);      \
  SHMWIN_REFUSE_OPERATION(i##name)

template <class B, class Data>
  requires(!resizable<Data>)
detail::the_container_must_be_contiguous_and_resizable_like_a_vector_or_a_string broadcastv(const comm<B>&, Data&&, int,
                                                                                            call_site = {}) = delete;
template <class B, class Data>
  requires(!resizable<Data>)
detail::the_container_must_be_contiguous_and_resizable_like_a_vector_or_a_string ibroadcastv(const comm<B>&, Data&&,
                                                                                             int,
                                                                                             call_site = {}) = delete;

SHMWIN_REFUSE_BOTH(broadcast);
SHMWIN_REFUSE_REDUCTION(reduce);
SHMWIN_REFUSE_REDUCTION(allreduce);
SHMWIN_REFUSE_REDUCTION(inclusive_scan);
SHMWIN_REFUSE_REDUCTION(exclusive_scan);
SHMWIN_REFUSE_REDUCTION(reduce_scatter);
SHMWIN_REFUSE_BOTH(min_max_sum);
SHMWIN_REFUSE_BOTH(gather);
SHMWIN_REFUSE_BOTH(allgather);
SHMWIN_REFUSE_BOTH(scatter);
SHMWIN_REFUSE_BOTH(alltoall);
SHMWIN_REFUSE_BOTH(gatherv);
SHMWIN_REFUSE_BOTH(allgatherv);
SHMWIN_REFUSE_BOTH(scatterv);
SHMWIN_REFUSE_BOTH(alltoallv);
SHMWIN_REFUSE_BOTH(send);
SHMWIN_REFUSE_BOTH(recv);
SHMWIN_REFUSE(sendrecv);
SHMWIN_REFUSE(exact_sum);

#undef SHMWIN_REFUSE_REDUCTION
#undef SHMWIN_REFUSE_OPERATION
#undef SHMWIN_REFUSE_BOTH
#undef SHMWIN_REFUSE
/// \endcond

}  // namespace shmwin
