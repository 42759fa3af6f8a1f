#pragma once

#include <concepts>
#include <memory>

#include <shmwin/options.hpp>

namespace shmwin {

namespace detail {

class host;

}  // namespace detail

namespace backend {

class thread;
// A compiler quotes these lines to a program that lacks the header.
class mpi;     // needs #include <shmwin/backend/mpi.hpp>
class hybrid;  // needs #include <shmwin/backend/hybrid.hpp>

}  // namespace backend

/// A backend tag. `connect` starts this process's share of the ranks; `detail::host` lists what it must provide.
/// The library's own tags are named, so that they need only be declared.
template <class B>
concept backend_policy = std::same_as<B, backend::thread> || std::same_as<B, backend::mpi> ||
                         std::same_as<B, backend::hybrid> || requires(const B& tag, const options& opts) {
                           { tag.connect(opts) } -> std::same_as<std::shared_ptr<detail::host>>;
                         };

/// A backend with one rank in each process.
template <class B>
concept process_backend = backend_policy<B> && B::one_rank_per_process;

}  // namespace shmwin
