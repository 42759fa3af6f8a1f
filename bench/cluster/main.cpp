// Times the collectives beside MPI's on a simulated cluster, where all ranks read one clock.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>

#include "../contests.hpp"

namespace bench {
namespace {

class simulation {
 public:
  simulation(const position& me, comm& world) : me_(me), world_(world) {
    const std::string shape = std::to_string(world.node_count()) + " x " + std::to_string(world.node().size());
    if (me.rank == 0) report_.emplace(shape, me.args.csv);
  }

  void run() {
    if (me_.args.selects("moving", "barrier"))
      race({"simulated", "barrier", 0, ""}, {[&] { sw::barrier(world_); }}, {[] { MPI_Barrier(MPI_COMM_WORLD); }});
    for (std::size_t i = 0; i < contests(me_, {me_, 0}).size(); ++i) {
      for (const std::size_t length : lengths()) {
        const shape s{me_, length};
        time_cell(contests(me_, s)[i], length);
      }
    }
    for (const std::size_t length : {1U, 16U, 256U}) {
      if (me_.args.selects("sparse", "parcels")) time_parcels(length);
    }
  }

 private:
  /// In doubles, from 8 B to 128 KiB: powers of four, or with a seed, fresh ones between them.
  [[nodiscard]] std::vector<std::size_t> lengths() const {
    std::mt19937 random{me_.args.seed};
    std::vector<std::size_t> all{1};
    for (int band = 1; band <= 7; ++band) {
      const double below = me_.args.seed != 0 ? std::uniform_real_distribution{}(random) : 0;
      all.push_back(static_cast<std::size_t>(std::exp2(2 * (band - below))));
    }
    return all;
  }

  static double latest(double time) {
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
  }

  /// In microseconds a call, from a moment at which all ranks start until the last has finished.
  static double time(const entrant& side, int calls) {
    side.before();
    const double start = std::ceil(latest(MPI_Wtime()) * 1e3 + 1) / 1e3;
    const timespec rest{0, std::lround((start - MPI_Wtime()) * 1e9)};
    smpi_nanosleep(&rest, nullptr);
    for (int call = 0; call < calls; ++call) side.call();
    const double end = MPI_Wtime();
    side.after();
    const timespec pause{0, 1000000};  // so that what follows takes no bandwidth from ranks that are not done
    smpi_nanosleep(&pause, nullptr);
    return (latest(end) - start) * 1e6 / calls;
  }

  /// Such calls overlap when they come in a row.
  static bool has_root(const std::string& call) {
    return call == "broadcast" || call == "reduce" || call.starts_with("gather") || call.starts_with("scatter");
  }

  void race(row what, const entrant& ours, const entrant& peer) {
    for (const auto& [calls, name] : {std::pair{1, "one"}, {8, "eight"}}) {
      if (calls != 1 && (what.bytes > 512 || !has_root(what.call))) continue;
      what.buffers = name;
      what.ours = time(ours, calls);
      try {
        what.peer = time(peer, calls);
      } catch (const std::invalid_argument&) {  // some of SimGrid's algorithms need a power of two of ranks
        continue;
      }
      if (report_) report_->add(what);
    }
  }

  void time_cell(const contest& c, std::size_t length) {
    // A call that has a block for each rank on each takes minutes to simulate beyond this: 128 KiB on 64 ranks, 8 on
    // 128.
    constexpr std::size_t most_work = std::size_t{1} << 32U;
    const auto ranks = static_cast<std::size_t>(me_.size);
    const std::size_t blocks =
        c.name.starts_with("all") || c.name == "reduce_scatter" ? std::max(c.in_blocks, c.expected.size()) : 1;
    const bool is_blocking = c.family == std::string{"moving"} || c.family == std::string{"reducing"};
    if (!is_blocking || !me_.args.selects(c.family, c.name) || length * blocks * ranks * ranks > most_work) return;
    operands data{me_, nullptr, length, c.in_blocks, c.expected};
    if (c.in_place) data.out = data.in;
    data.writes_input = !c.in_place || me_.rank == me_.args.root;
    race({"simulated", c.name, length * sizeof(double), ""}, data.around([&] { c.ours(world_, data.in, data.out); }),
         data.around([&] { c.peer(data.in.data(), data.out.data()); }));
  }

  /// Each rank has parcels for its neighbours in a periodic grid, who know neither that they will get any nor how long.
  void time_parcels(std::size_t length) {
    const auto side = static_cast<int>(std::cbrt(me_.size));
    const std::vector<double> data(length, 1.0);
    std::vector<sw::parcel<double>> parcels;
    std::vector<int> counts(static_cast<std::size_t>(me_.size));
    for (const int step : {1, -1, side, -side, side * side, -side * side}) {
      parcels.push_back({(me_.rank + step + me_.size) % me_.size, data});
      counts[static_cast<std::size_t>(parcels.back().rank)] += static_cast<int>(length);
    }
    std::vector<double> got;
    const auto check = [&] { require(std::exchange(got, {}) == std::vector(6 * length, 1.0)); };
    const auto by_mpi = [&] {
      const std::vector<double> packed(6 * length, 1.0);
      std::array<std::vector<int>, 3> tables{counts, counts, counts};
      auto& [offsets, got_counts, got_offsets] = tables;
      MPI_Alltoall(counts.data(), 1, MPI_INT, got_counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
      std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
      std::exclusive_scan(got_counts.begin(), got_counts.end(), got_offsets.begin(), 0);
      got.resize(static_cast<std::size_t>(got_offsets.back()) + static_cast<std::size_t>(got_counts.back()));
      MPI_Alltoallv(packed.data(), counts.data(), offsets.data(), MPI_DOUBLE, got.data(), got_counts.data(),
                    got_offsets.data(), MPI_DOUBLE, MPI_COMM_WORLD);
    };
    race({"sparse", "parcels", length * sizeof(double), ""},
         {[&] { sw::alltoallv(world_, parcels, got); }, [] {}, check}, {by_mpi, [] {}, check});
  }

  const position& me_;
  comm& world_;
  std::optional<report> report_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const bench::arguments args{argc, argv};
  shmwin::run(any_backend{"mpi"}, [&](bench::comm& world) {
    const bench::position me{args, world.size(), world.rank()};
    bench::simulation{me, world}.run();
    // SimGrid refuses the calls that a library makes while MPI is being finalised, so the simulation ends here.
    if (world.rank() == 0) std::_Exit(EXIT_SUCCESS);
  });
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
