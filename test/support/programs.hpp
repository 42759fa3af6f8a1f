#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "harness.hpp"

/// Makes `calls` collective calls that `seed` chooses, with random types, lengths of at most about `longest`, roots,
/// buffers, forms and delays, on `world` and its node, and checks each against a serial model. Collective.
void run_random_program(comm& world, unsigned seed, int calls, std::size_t longest);

/// Gets the caller's segment of a window, and that of another rank of its node. It must leave both as they were.
using segment_user = std::function<void(std::span<std::int64_t> local, std::span<const std::int64_t> peer)>;

/// Makes `calls` random calls on a window of each growth policy, and checks them against vectors. Collective. All ranks
/// call `use_segments` after each, if it is set.
void run_random_windows(comm& world, unsigned seed, int calls, const segment_user& use_segments = {});

/// Sends `count` messages from each rank, with random destinations, tags and lengths, receives them in random ways, and
/// checks them against a model of MPI's matching. Collective.
void run_random_traffic(comm& world, unsigned seed, int count);

/// Seeded plans, of which several are in flight at once, against a serial model.
void run_random_halos(comm& world, unsigned seed, int calls);

/// Seeded strings and pairs, through `broadcastv`, a reduction, and tables whose length is not known beforehand.
void run_random_tables(comm& world, unsigned seed);

/// Halos on grids of one to four dimensions, with ghosts of each width up to this one.
void check_grids(comm& world, int widest);

void check_node_arrays(comm& world, std::size_t count);
