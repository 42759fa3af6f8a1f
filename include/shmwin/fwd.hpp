#pragma once

#include <shmwin/version.hpp>

#include <cstddef>
#include <type_traits>

#include <shmwin/backend/policy.hpp>
#include <shmwin/detail/base/borrowing.hpp>
#include <shmwin/detail/base/bytewise.hpp>
#include <shmwin/growth.hpp>
#include <shmwin/operation.hpp>

namespace shmwin {

// Declarations of the public classes, and the concepts of their parameters, for headers that only name them.

/// A type that can live in memory which processes map at different addresses.
template <class T>
concept shareable = detail::bytewise<T>            // window elements must be trivially copyable, and own no memory
                    && !detail::borrows_memory<T>  // a pointer means nothing in another process, nor does a view
                    && !std::is_const_v<T> && alignof(T) <= 4096;  // for read-only data use a const window or a table

namespace detail {
struct elements_must_be_trivially_copyable_and_not_const_or_pointers_or_views;
}  // namespace detail

template <backend_policy Backend>
class comm;

template <backend_policy Backend>
class thread_group;

template <shareable T, backend_policy Backend, window_growth Growth = growth::fixed>
class window;

template <shareable T, backend_policy Backend>
class table;

template <shareable T, backend_policy Backend>
class ragged_table;

template <shareable T>
class table_writer;

template <shareable T, backend_policy Backend>
class halo;

template <std::size_t N>
  requires(N > 0)
class grid;

struct status;

template <class Result = status>
class request;

template <class T>
class ragged;

template <class T>
struct parcel;

class claimed_message;
class error;
struct event;
class observer;
class statistics;
class tracer;

}  // namespace shmwin
