// Times the collectives beside MPI's.
#include <cmath>
#include <numeric>
#include <random>

#include "contests.hpp"

namespace bench {
namespace {

/// A `single` call is timed on its own even if it is short. In a series its sender would run ahead.
void time_cell(actor& me, const contest& c, std::size_t length, bool in_window, bool single = false) {
  operands ours{me, in_window ? me.ours : nullptr, length, c.in_blocks, c.expected};
  operands peer{me, nullptr, length, c.in_blocks, c.expected};
  for (operands* side : {&ours, &peer}) {
    if (c.in_place) side->out = side->in;
    side->writes_input = !c.in_place || me.rank == me.args.root;
  }
  const row what{single ? "single" : c.family, c.name + (single ? "_single" : ""), length * sizeof(double),
                 in_window ? "window" : "private"};
  const entrant by_us = ours.around([&] { c.ours(*me.ours, ours.in, ours.out); });
  const entrant by_mpi = peer.around([&] { c.peer(peer.in.data(), peer.out.data()); });
  single ? me.race(what, {1, 201}, by_us, by_mpi) : me.race_with_limit(what, by_us, by_mpi, c.sums);
}

/// Each side makes a new vector for the result. Where lengths may differ, MPI must first exchange them.
void time_returning(actor& me, std::size_t length) {
  const shape s{me, length};
  const auto race = [&](const char* name, std::size_t in_blocks, const std::vector<origin>& expected, auto by_us,
                        auto by_mpi) {
    if (!me.args.selects("returning", name)) return;
    operands ours{me, nullptr, length, in_blocks, expected};
    operands peer{me, nullptr, length, in_blocks, expected};
    std::vector<double> result;
    const auto found = [&] { return std::span<const double>{result}; };
    const auto with_mpi = [&] {
      std::vector<double> out(peer.out.size());
      by_mpi(peer.in.data(), out.data());
      result = std::move(out);
    };
    me.race_with_limit({"returning", name, length * sizeof(double), "private"},
                       ours.around([&] { result = by_us(*me.ours, ours.in); }, found), peer.around(with_mpi, found));
  };
  std::vector<int> counts(s.p);
  // clang-format off
  race("allreduce_returning", 1, s.total, [](comm& c, buffer in) { return sw::allreduce(c, in, sw::op::sum); },
       [&](double* in, double* out) { MPI_Allreduce(in, out, s.n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); });
  race("allgather_returning", 1, s.gathered, [](comm& c, buffer in) { return sw::allgather(c, in); },
       [&](double* in, double* out) { MPI_Allgather(in, s.n, MPI_DOUBLE, out, s.n, MPI_DOUBLE, MPI_COMM_WORLD); });
  race("alltoallv_returning", s.p, s.exchanged, [&](comm& c, buffer in) { return sw::alltoallv(c, sw::blocks{in, s.counts}).flat(); },
       [&](double* in, double* out) {
         MPI_Alltoall(s.counts.data(), 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
         MPI_Alltoallv(in, s.counts.data(), s.offsets.data(), MPI_DOUBLE, out, counts.data(), s.offsets.data(), MPI_DOUBLE, MPI_COMM_WORLD);
       });
  // clang-format on
}

/// MPI's twin is three reductions, two of them of values paired with ranks.
void time_min_max_sum(actor& me, std::size_t length) {
  struct located {
    double value;
    int rank;
  };
  const std::vector<double> in(length, me.rank);
  std::vector<sw::summary<double>> summaries(length);
  std::vector<located> lows(length);
  std::vector<located> highs(length);
  std::vector<double> sums(length);
  const auto by_mpi = [&] {
    for (std::size_t i = 0; i < length; ++i) lows[i] = highs[i] = {in[i], me.rank};
    MPI_Allreduce(MPI_IN_PLACE, lows.data(), static_cast<int>(length), MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, highs.data(), static_cast<int>(length), MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
    MPI_Allreduce(in.data(), sums.data(), static_cast<int>(length), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  };
  const auto check = [&] { require(summaries.back().max_rank == me.size - 1); };
  me.race({"others", "min_max_sum", length * sizeof(double), "private"}, me.effort_for(length * sizeof(double)),
          {[&] { sw::min_max_sum(*me.ours, in, summaries); }, [] {}, check}, {by_mpi});
}

void time_minimum_of_pairs(actor& me, std::size_t length) {
  std::mt19937 random{me.args.seed + static_cast<unsigned>(me.rank)};
  std::vector<std::pair<double, int>> in(length);  // laid out as MPI_DOUBLE_INT
  for (auto& [value, index] : in) value = std::uniform_real_distribution{}(random), index = me.rank;
  std::vector ours = in;
  std::vector theirs = in;
  const auto by_mpi = [&] {
    MPI_Allreduce(in.data(), theirs.data(), static_cast<int>(length), MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
  };
  me.race({"others", "minloc", length * sizeof in[0], "private"}, me.effort_for(length * sizeof in[0]),
          {[&] { sw::allreduce(*me.ours, in, ours, sw::op::min); }}, {by_mpi});
  require(me.ours == nullptr || !me.in_mpi || ours == theirs);
}

void time_broadcastv(actor& me, std::size_t length) {
  const std::size_t bytes = length * sizeof(double);
  std::array<std::string, 2> decks;
  const auto around = [&](std::string& deck, std::function<void()> call) {
    return entrant{std::move(call), [&] { me.rank == me.args.root ? void(deck.assign(bytes, 'x')) : deck.clear(); },
                   [&] { require(std::ranges::count(deck, 'x') == static_cast<std::ptrdiff_t>(bytes)); }};
  };
  const auto by_mpi = [&] {
    auto count = static_cast<int>(decks[1].size());
    MPI_Bcast(&count, 1, MPI_INT, me.args.root, MPI_COMM_WORLD);
    decks[1].resize(static_cast<std::size_t>(count));
    MPI_Bcast(decks[1].data(), count, MPI_CHAR, me.args.root, MPI_COMM_WORLD);
  };
  me.race({"others", "broadcastv", bytes, "private"}, me.effort_for(bytes),
          around(decks[0], [&] { sw::broadcastv(*me.ours, decks[0], me.args.root); }), around(decks[1], by_mpi));
}

/// The peer is a plain loop and an allreduce, whose sum is not exact.
void time_exact_sum(actor& me, const char* name, int exponents) {
  std::mt19937 random{me.args.seed};
  std::vector<double> terms(1000000);
  for (double& x : terms)
    x = std::ldexp(std::uniform_real_distribution{1.0, 2.0}(random), static_cast<int>(random() % 64) % exponents);
  double exact = 0;
  double plain = 0;
  const auto by_loop = [&] {
    plain = std::accumulate(terms.begin(), terms.end(), 0.0);
    MPI_Allreduce(MPI_IN_PLACE, &plain, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  };
  me.race({"others", name, terms.size() * sizeof(double), "private"}, {1, 11},
          {[&] { exact = sw::exact_sum(*me.ours, terms); }}, {by_loop});
  require(me.ours == nullptr || !me.in_mpi || std::abs(exact / plain - 1) < 1e-9);
}

}  // namespace

void time_collectives(actor& me) {
  if (me.args.selects("moving", "barrier")) {
    me.race_with_limit({"moving", "barrier", 0, "-"}, {[&] { sw::barrier(*me.ours); }},
                       {[] { MPI_Barrier(MPI_COMM_WORLD); }});
  }
  if (me.args.selects("nonblocking", "ibarrier")) {
    const auto by_mpi = [] {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Ibarrier(MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    };
    me.race_with_limit({"nonblocking", "ibarrier", 0, "-"}, {[&] { sw::ibarrier(*me.ours).wait(); }}, {by_mpi});
  }
  for (std::size_t i = 0; i < contests(me, {me, 0}).size(); ++i) {
    for (const bool in_window : {false, true}) {
      for (const std::size_t length : me.lengths()) {
        const shape s{me, length};
        const contest c = contests(me, s)[i];
        if (me.args.selects(c.family, c.name)) time_cell(me, c, length, in_window);
        const std::array rooted{"broadcast", "reduce", "gather", "scatter", "gatherv", "scatterv"};
        if (length <= 4 && std::ranges::count(rooted, c.name) != 0 && me.args.selects("single", c.name))
          time_cell(me, c, length, in_window, true);
      }
    }
  }
  for (const std::size_t length : me.lengths()) time_returning(me, length);
  if (me.args.selects("others", "split")) {
    const auto by_mpi = [&] {
      MPI_Comm part = MPI_COMM_NULL;
      MPI_Comm_split(MPI_COMM_WORLD, 0, -me.rank, &part);
      MPI_Barrier(part);
      MPI_Comm_free(&part);
    };
    const auto by_us = [&] {
      if (std::optional<comm> part = me.ours->split(0, -me.rank)) return sw::barrier(*part);
      require(false);
    };
    me.race({"others", "split; a barrier; destruction", 0, "-"}, {1, 21, 5}, {by_us}, {by_mpi});
  }
  for (const auto& [name, time] : {std::pair{"min_max_sum", &time_min_max_sum},
                                   {"minloc", &time_minimum_of_pairs},
                                   {"broadcastv", &time_broadcastv}}) {
    for (const std::size_t length : me.lengths()) {
      if (me.args.selects("others", name)) time(me, length);
    }
  }
  if (me.args.selects("others", "exact_sum")) {
    time_exact_sum(me, "exact_sum; one exponent", 1);
    time_exact_sum(me, "exact_sum; 64 exponents", 64);
  }
}

}  // namespace bench
