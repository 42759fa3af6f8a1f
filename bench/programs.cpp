// The programs of docs/examples beside plain-MPI versions. Each pair shares its arithmetic, and must agree on its
// result.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "conjugate_gradients.hpp"
#include "heat.hpp"
#include "lookup.hpp"
#include "mpi_halo.hpp"
#include "race.hpp"

namespace bench {
namespace {

/// While set, this thread adds up the microseconds for which it communicates.
thread_local bool times_communication = false;
thread_local double communicating = 0;

void communicate(auto call) {
  if (!times_communication) return call();
  const double start = wall_clock();
  call();
  communicating += wall_clock() - start;
}

/// Times two whole programs, setting up included. Each returns its rank's checksum. With `communication_too` it then
/// times what they pass to `communicate`, which includes their waits for each other.
void race_programs(actor& me, const std::string& name, std::size_t bytes, auto by_us, auto by_mpi,
                   bool communication_too = false) {
  if (!me.args.selects("programs", name)) return;
  double ours = 0;
  double theirs = 0;
  const entrant us{[&] { ours = by_us(*me.ours); }};
  const entrant mpi{[&] { theirs = by_mpi(); }};
  const bool is_small = bytes < 1000000;
  me.race({"programs", name, bytes, "-"}, {1, 1, is_small ? 15U : 5U, 0}, us, mpi);
  require(me.ours == nullptr || !me.in_mpi || std::abs(ours - theirs) <= 1e-9 * std::abs(theirs));
  if (!communication_too || !is_small) return;
  times_communication = true;
  me.race({"others", name + "; time communicating", bytes, "-"}, {1, 1, 15, 0, [] { return communicating; }}, us, mpi);
  times_communication = false;
}

/// The same for any way of cutting the plate.
double checksum_of(const patch& p, const std::vector<double>& field) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < p.cells[0]; ++i) {
    for (std::size_t j = 0; j < p.cells[1]; ++j) sum += std::bit_cast<std::uint64_t>(field[p.at(i, j)]) % 1009;
  }
  return static_cast<double>(sum);
}

/// With MPI, persistent requests send the rows and columns straight from the two fields.
double heat_by_mpi(const actor& me, std::size_t n, int steps) {
  const mpi_grid<2> grid{me, {n, n}, 1, false};
  const patch mine{grid.first, grid.owned};
  std::vector<subarray_halo<2>> halos;
  halos.reserve(2);
  const auto exchange = [&, step = std::size_t{0}](std::vector<double>& now) mutable {
    if (step < 2) halos.emplace_back(grid, now.data(), true);
    communicate([&] { halos[step++ % 2].exchange(); });
  };
  double sum = checksum_of(mine, mine.solve(steps, exchange));
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

void time_heat(actor& me, std::size_t n, int steps) {
  const auto by_us = [&](comm& world) {
    const sw::grid<2> grid{world, {n, n}};
    auto edges = sw::make_halo<double>(world, grid, sw::faces_only);
    const patch mine{grid.first(), grid.owned()};
    const auto exchange = [&](std::vector<double>& now) { communicate([&] { edges.exchange(now); }); };
    return sw::allreduce(world, checksum_of(mine, mine.solve(steps, exchange)), sw::op::sum);
  };
  race_programs(me, "heat", n * n * sizeof(double), by_us, [&] { return heat_by_mpi(me, n, steps); }, true);
}

void time_gradients(actor& me, std::size_t unknowns, int iterations) {
  const auto solve = [&](const sparse_rows& mine, auto start, auto finish, auto add) {
    const auto with_ghosts = [&](std::vector<double>& p, auto interior) {
      communicate([&] { start(p); });
      interior();
      communicate(finish);
    };
    const auto sum = [&](double term) { return communicate([&] { add(term); }), term; };
    const std::vector<double> x = mine.solve(iterations, with_ghosts, sum);
    return sum(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
  };
  const auto by_us = [&](comm& world) {
    const sparse_rows mine{unknowns, me.rank, me.size};
    auto halo = sw::make_halo<double>(world, parcels_of(mine.wanted));
    sw::request<> pending;
    return solve(
        mine, [&](std::vector<double>& p) { pending = halo.iexchange(p); }, [&] { pending.wait(); },
        [&](double& term) { term = sw::allreduce(world, term, sw::op::sum); });
  };
  const auto by_mpi = [&] {
    const sparse_rows mine{unknowns, me.rank, me.size};
    std::optional<packing_halo> halo;
    const auto start = [&](std::vector<double>& p) {
      (halo ? *halo : halo.emplace(me, mine.wanted, p.data(), p.data() + mine.count)).start();
    };
    return solve(
        mine, start, [&] { halo ? halo->finish() : void(); },
        [](double& term) { MPI_Allreduce(MPI_IN_PLACE, &term, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); });
  };
  race_programs(me, "gradients", unknowns * sizeof(double), by_us, by_mpi, true);
}

/// With MPI each rank computes a slice of the table, and gathers a copy of the whole. Each has a tally of its own.
void time_table(actor& me, std::size_t entries, std::size_t lookups) {
  const std::size_t slice = entries / static_cast<std::size_t>(me.size);
  const survey job{slice * static_cast<std::size_t>(me.size), lookups};
  const auto count = [&](const double* table) {
    std::vector<long> tally(survey::bins);
    job.look_up(table, me.rank, me.size, [&](std::size_t bin) { ++tally[bin]; });
    return tally;
  };
  const auto by_us = [&](comm& world) {
    const auto fill = [&](std::span<double> part, std::size_t offset) { job.fill(part, offset); };
    const auto table = sw::replicate<double>(world, job.entries, fill);
    return static_cast<double>(sw::allreduce(world, count(table.data()), sw::op::sum)[40]);
  };
  const auto by_mpi = [&] {
    const auto table = std::make_unique_for_overwrite<double[]>(job.entries);
    const std::size_t first = slice * static_cast<std::size_t>(me.rank);
    job.fill({&table[first], slice}, first);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, table.get(), static_cast<int>(slice), MPI_DOUBLE, MPI_COMM_WORLD);
    std::vector<long> tally = count(table.get());
    MPI_Allreduce(MPI_IN_PLACE, tally.data(), survey::bins, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return static_cast<double>(tally[40]);
  };
  race_programs(me, "table", job.entries * sizeof(double), by_us, by_mpi);
}

/// A particle's id is its high half, and its place on the ring its low half.
struct swarm {
  explicit swarm(const actor& me)
      : rank(static_cast<std::size_t>(me.rank)), leaving(static_cast<std::size_t>(me.size)) {}

  void start(std::span<std::uint64_t> own) const {
    for (std::uint64_t id = rank * own.size(); std::uint64_t& p : own) p = id << 32U | (id * 40503 & 0xffffffffU), ++id;
  }

  /// Returns how many stay, which are then the first.
  [[gnu::noinline]] std::size_t drift(std::span<std::uint64_t> own) {
    for (std::vector<std::uint64_t>& bound : leaving) bound.clear();
    std::size_t kept = 0;
    for (const std::uint64_t p : own) {
      const std::uint32_t place =
          static_cast<std::uint32_t>(p) + (static_cast<std::uint32_t>(p >> 32U) * 2654435761U >> 3U);
      const std::size_t owner = place * leaving.size() >> 32U;
      (owner == rank ? own[kept++] : leaving[owner].emplace_back()) = p >> 32U << 32U | place;
    }
    return kept;
  }

  static double checksum(std::span<const std::uint64_t> own) {
    return static_cast<double>(std::accumulate(own.begin(), own.end(), std::uint64_t{0}) % 1000003);
  }

  std::size_t rank;
  std::vector<std::vector<std::uint64_t>> leaving;
};

void time_particles(actor& me, std::size_t each, int steps) {
  swarm s{me};
  const auto by_us = [&](comm& world) {
    auto cloud = sw::make_window<std::uint64_t>(world, each, sw::growth::geometric{});
    std::vector<sw::parcel<std::uint64_t>> parcels;
    s.start(cloud.local());
    for (int step = 0; step < steps; ++step, parcels.clear()) {
      cloud.resize(s.drift(cloud.local()));
      for (int rank = 0; const std::vector<std::uint64_t>& bound : s.leaving) parcels.push_back({rank++, bound});
      sw::alltoallv(world, parcels, cloud);
    }
    return swarm::checksum(cloud.local());
  };
  const auto by_mpi = [&] {
    std::vector<std::uint64_t> cloud(each);
    std::vector<int> going(s.leaving.size());
    std::vector<int> coming(s.leaving.size());
    std::vector<MPI_Request> requests;
    s.start(cloud);
    for (int step = 0; step < steps; ++step, requests.clear()) {
      std::size_t end = s.drift(cloud);
      std::ranges::transform(s.leaving, going.begin(),
                             [](const auto& bound) { return static_cast<int>(bound.size()); });
      MPI_Alltoall(going.data(), 1, MPI_INT, coming.data(), 1, MPI_INT, MPI_COMM_WORLD);
      cloud.resize(std::accumulate(coming.begin(), coming.end(), end));
      for (std::size_t r = 0; r < going.size(); end += static_cast<std::size_t>(coming[r++])) {
        const auto peer = static_cast<int>(r);
        if (coming[r] != 0)
          MPI_Irecv(&cloud[end], coming[r], MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
        if (going[r] != 0)
          MPI_Isend(s.leaving[r].data(), going[r], MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
      }
      for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return swarm::checksum(cloud);
  };
  race_programs(me, "particles", each * sizeof(std::uint64_t), by_us, by_mpi);
}

}  // namespace

void time_programs(actor& me) {
  const std::size_t fresh = me.args.seed % 8;
  time_heat(me, 32 + fresh, 5000);
  time_heat(me, 2000 + fresh, 100);
  time_gradients(me, 1000 + fresh, 400);
  time_gradients(me, 1000000 + fresh, 50);
  time_table(me, 10000 + fresh, 10000);
  time_table(me, 16000000 + fresh, 1000000);
  time_particles(me, 200 + fresh, 5000);
  time_particles(me, 1000000 + fresh, 50);
}

}  // namespace bench
