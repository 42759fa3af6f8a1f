// Halos beside persistent MPI requests, and node arrays beside an `MPI_Allreduce` among the leaders.
#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "mpi_halo.hpp"
#include "race.hpp"

namespace bench {
namespace {

/// One side's arrays. Inputs are rewritten before each call, and outputs are read after it.
struct ring_arrays {
  ring_arrays(const actor& who, const std::vector<std::size_t>& wanted)
      : me(who), indices(wanted), owned(wanted.back() + 1), ghosts(wanted.size()) {}

  entrant around(std::function<void()> call, bool accumulates) {
    const auto write = [this, accumulates] {
      ++round;
      for (const std::size_t i : indices) owned[i] = round + me.rank;
      if (accumulates) std::ranges::fill(ghosts, round);
    };
    const auto check = [this, accumulates] {
      const auto is_right = [&](std::size_t i) { return owned[i] == 2 * round + me.rank; };
      require(accumulates ? std::ranges::all_of(indices, is_right)
                          : std::ranges::count(ghosts, round + (me.rank + 1) % me.size) == std::ssize(ghosts));
    };
    return {std::move(call), write, check};
  }

  const actor& me;
  const std::vector<std::size_t>& indices;
  std::vector<double> owned;
  std::vector<double> ghosts;
  double round = 0;
};

/// Each rank wants `count` elements of the next: in runs of `run`, with gaps of up to four times that between them.
void time_ring(actor& me, std::size_t count, std::size_t run, const std::string& pattern) {
  std::mt19937 random{me.args.seed};
  wanted_by_owner wanted;
  std::vector<std::size_t>& indices = wanted[(me.rank + 1) % me.size];
  for (std::size_t at = 0; indices.size() < count; at += run + 1 + random() % (4 * run)) {
    for (std::size_t i = 0; i < run; ++i) indices.push_back(at + i);
  }
  ring_arrays ours{me, indices};
  ring_arrays theirs{me, indices};
  sw::halo<double, any_backend> halo;
  std::optional<packing_halo> by_hand;
  if (me.ours != nullptr) halo = sw::make_halo<double>(*me.ours, parcels_of(wanted));
  packing_halo* const mpi =
      me.in_mpi ? &by_hand.emplace(me, wanted, theirs.owned.data(), theirs.ghosts.data(), run) : nullptr;
  const std::size_t bytes = indices.size() * sizeof(double);
  const effort how{1, std::clamp<std::size_t>((std::size_t{16} << 20U) / bytes, 11, 201)};
  if (me.args.selects("halos", "exchange")) {
    me.race({"halos", "exchange", bytes, pattern}, how,
            ours.around([&] { halo.exchange(ours.owned, ours.ghosts); }, false),
            theirs.around([&] { mpi->start(), mpi->finish(); }, false));
  }
  if (me.args.selects("halos", "accumulate")) {
    me.race({"halos", "accumulate", bytes, pattern}, how,
            ours.around([&] { halo.accumulate(ours.ghosts, ours.owned, sw::op::sum); }, true),
            theirs.around([&] { mpi->accumulate(); }, true));
  }
}

/// A periodic cube, with edges and corners.
void time_cube(actor& me, std::size_t side, int width) {
  const auto around = [](std::vector<double>& field, std::function<void()> call) {
    const auto write = [&field] { std::ranges::fill(field, field[field.size() / 2] + 1); };
    const auto mark = [&field, write] { write(), field.front() = field.back() = -1; };
    return entrant{std::move(call), mark, [&field] { require(field.front() > 0 && field.back() == field.front()); }};
  };
  sw::halo<double, any_backend> halo;
  std::vector<double> ours;
  std::vector<double> theirs;
  std::optional<subarray_halo<3>> by_types;
  subarray_halo<3>* mpi = nullptr;
  if (me.ours != nullptr) {
    const sw::grid<3> grid{*me.ours, {side, side, side}, width, {true, true, true}};
    halo = sw::make_halo<double>(*me.ours, grid);
    ours.resize(grid.size());
  }
  if (me.in_mpi) {
    const mpi_grid<3> grid{me, {side, side, side}, width, true};
    const auto ghosts = 2 * static_cast<std::size_t>(width);
    theirs.resize((grid.owned[0] + ghosts) * (grid.owned[1] + ghosts) * (grid.owned[2] + ghosts));
    mpi = &by_types.emplace(grid, theirs.data(), false);
  }
  me.race({"halos", "cube of " + std::to_string(side) + "; width " + std::to_string(width),
           side * side * side * sizeof(double), "grid"},
          {1, side > 64 ? 7U : 51U}, around(ours, [&] { halo.exchange(ours); }),
          around(theirs, [&] { mpi->exchange(); }));
}

/// The peer's array is private to each leader, which costs the same as a shared one.
void time_node_array(actor& me, std::size_t count) {
  sw::window<double, any_backend> ours = sw::make_node_array<double>(*me.ours, count);
  const bool leads = me.ours->node().rank() == 0;
  std::vector<double> theirs(leads ? count : 0);
  MPI_Comm leaders = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, leads ? 0 : MPI_UNDEFINED, me.rank, &leaders);
  const auto nodes = static_cast<double>(me.ours->node_count());
  const entrant by_us{[&] { sw::allreduce_nodes(*me.ours, ours, sw::op::sum); },
                      [&] { ours.sync(), std::ranges::fill(ours.local(), 1); },
                      [&] { require(std::ranges::count(ours.local(), nodes) == std::ssize(ours.local())); }};
  const auto sum = [&] {
    if (leads) MPI_Allreduce(MPI_IN_PLACE, theirs.data(), static_cast<int>(count), MPI_DOUBLE, MPI_SUM, leaders);
  };
  const entrant by_mpi{sum, [&] { std::ranges::fill(theirs, 1); }};
  const std::size_t bytes = count * sizeof(double);
  if (count > 1000000) {
    const double our_peak = me.peak_of(by_us, true) / me.size;
    me.add({"others", "allreduce_nodes; MiB a rank besides", bytes, "-", our_peak, me.peak_of(by_mpi, true) / me.size});
  }
  me.race({"others", "allreduce_nodes", bytes, "-"}, {1, count > 1000000 ? 1U : 31U, 3}, by_us, by_mpi);
  if (leads) MPI_Comm_free(&leaders);
}

}  // namespace

void time_halos(actor& me, bool one_node) {
  std::mt19937 random{me.args.seed};
  for (const double power : {4, 6, 8, 10, 12, 14, 16, 18}) {
    if (!me.args.selects("halos", "exchange") && !me.args.selects("halos", "accumulate")) break;
    const double less = me.args.seed != 0 && power > 4 ? 2 * std::uniform_real_distribution{}(random) : 0;
    const auto count = static_cast<std::size_t>(std::exp2(power - less));
    time_ring(me, count, count, "contiguous");
    time_ring(me, count, count < 128 ? 8 : 32, "runs");
    time_ring(me, count, 1, "scattered");
  }
  for (const std::size_t side : {16U, 48U, 128U}) {
    for (const int width : {1, 3}) {
      if (me.args.selects("halos", "grid")) time_cube(me, side + me.args.seed % 7, width);
    }
  }
  for (const std::size_t count : {std::size_t{1000}, std::size_t{100000}, std::size_t{32} << 20U}) {
    if (!one_node && me.args.backend == "mpi" && me.args.selects("halos", "allreduce_nodes"))
      time_node_array(me, count);
  }
}

}  // namespace bench
