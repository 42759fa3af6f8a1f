#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "race.hpp"

// Halos of doubles as a careful MPI program writes them, on persistent requests.
namespace bench {

using wanted_by_owner = std::map<int, std::vector<std::size_t>>;

inline std::vector<sw::parcel<std::size_t>> parcels_of(const wanted_by_owner& wanted) {
  std::vector<sw::parcel<std::size_t>> all;
  for (const auto& [owner, indices] : wanted) all.push_back({owner, indices});  // NOLINT(performance-*)
  return all;
}

class persistent_requests {
 public:
  persistent_requests() = default;
  persistent_requests(persistent_requests&&) = default;
  persistent_requests& operator=(persistent_requests&&) = delete;
  ~persistent_requests() {
    for (MPI_Request& request : all_) MPI_Request_free(&request);
  }

  MPI_Request* add() { return statuses_.emplace_back(), &all_.emplace_back(); }
  void start() { all_.empty() ? void() : void(MPI_Startall(static_cast<int>(all_.size()), all_.data())); }
  void wait() { MPI_Waitall(static_cast<int>(all_.size()), all_.data(), statuses_.data()); }

 private:
  std::vector<MPI_Request> all_;
  std::vector<MPI_Status> statuses_;
};

/// By indices. Ghosts are received in place, and what is not contiguous is packed by hand, a run of `run` at a time.
class packing_halo {
 public:
  packing_halo(const actor& me, const wanted_by_owner& wanted, double* owned, double* ghosts, std::size_t run = 1)
      : owned_(owned), run_(run) {
    const auto ranks = static_cast<std::size_t>(me.size);
    std::array<std::vector<int>, 4> table{std::vector<int>(ranks), std::vector<int>(ranks), std::vector<int>(ranks + 1),
                                          std::vector<int>(ranks + 1)};
    auto& [asking, asked, asking_at, asked_at] = table;
    std::vector<int> indices;
    for (const auto& [owner, list] : wanted) {
      asking[static_cast<std::size_t>(owner)] = static_cast<int>(list.size());
      for (const std::size_t index : list) indices.push_back(static_cast<int>(index));
    }
    MPI_Alltoall(asking.data(), 1, MPI_INT, asked.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::partial_sum(asking.begin(), asking.end(), asking_at.begin() + 1);
    std::partial_sum(asked.begin(), asked.end(), asked_at.begin() + 1);
    packed_.resize(static_cast<std::size_t>(asked_at.back()));
    indices_.resize(packed_.size());
    MPI_Alltoallv(indices.data(), asking.data(), asking_at.data(), MPI_INT, indices_.data(), asked.data(),
                  asked_at.data(), MPI_INT, MPI_COMM_WORLD);
    is_contiguous_ = !indices_.empty() &&
                     std::ranges::adjacent_find(indices_, [](int a, int b) { return b != a + 1; }) == indices_.end();
    for (std::size_t r = 0; r < ranks; ++r) {
      const auto peer = static_cast<int>(r);
      if (asking[r] == 0) continue;
      MPI_Recv_init(ghosts + asking_at[r], asking[r], MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, forth_.add());
      MPI_Send_init(ghosts + asking_at[r], asking[r], MPI_DOUBLE, peer, 1, MPI_COMM_WORLD, back_.add());
    }
    for (std::size_t r = 0; r < ranks; ++r) {
      const auto peer = static_cast<int>(r);
      if (asked[r] == 0) continue;
      const double* const from = (is_contiguous_ ? owned + indices_[0] : packed_.data()) + asked_at[r];
      MPI_Send_init(from, asked[r], MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, forth_.add());
      MPI_Recv_init(packed_.data() + asked_at[r], asked[r], MPI_DOUBLE, peer, 1, MPI_COMM_WORLD, back_.add());
    }
  }

  void start() {
    double* __restrict const to = packed_.data();
    if (!is_contiguous_ && run_ == 1) {
      for (std::size_t i = 0; i < indices_.size(); ++i) to[i] = owned_[indices_[i]];
    } else if (!is_contiguous_) {
      for (std::size_t i = 0; i < indices_.size(); i += run_) std::copy_n(owned_ + indices_[i], run_, to + i);
    }
    forth_.start();
  }

  void finish() { forth_.wait(); }

  void accumulate() {
    back_.start();
    back_.wait();
    const std::size_t run = is_contiguous_ ? indices_.size() : run_;
    const auto& add = sw::detail::builtin_combiner<double, sw::op::sum_t>;  // vectorised, as ours is
    for (std::size_t i = 0; run == 1 && i < indices_.size(); ++i) owned_[indices_[i]] += packed_[i];
    for (std::size_t i = 0; run > 1 && i < indices_.size(); i += run) {
      auto* const own = reinterpret_cast<std::byte*>(owned_ + indices_[i]);
      add.function(add.state, own, own, reinterpret_cast<std::byte*>(&packed_[i]), run);
    }
  }

 private:
  double* owned_;
  std::size_t run_;
  bool is_contiguous_ = false;
  std::vector<int> indices_;
  std::vector<double> packed_;
  persistent_requests forth_;
  persistent_requests back_;
};

/// A box that `MPI_Dims_create` has cut, with the ranks in row-major order.
template <std::size_t N>
struct mpi_grid {
  mpi_grid(const actor& me, std::array<std::size_t, N> cells, int ghost_width, bool is_periodic)
      : width(ghost_width), periodic(is_periodic) {
    MPI_Dims_create(me.size, N, blocks.data());
    for (std::size_t a = N, rest = static_cast<std::size_t>(me.rank); a-- > 0;) {
      const auto parts = static_cast<std::size_t>(blocks[a]);
      const sw::detail::interval own = sw::detail::even_part(cells[a], rest % parts, parts);
      at[a] = static_cast<int>(rest % parts);
      first[a] = own.begin;
      owned[a] = own.size();
      rest /= parts;
    }
  }

  int width;
  bool periodic;
  std::array<int, N> blocks{};
  std::array<int, N> at{};
  std::array<std::size_t, N> first{};
  std::array<std::size_t, N> owned{};
};

/// On one field of such a box, by subarray types. A side that is contiguous goes as plain doubles, which is faster.
template <std::size_t N>
class subarray_halo {
 public:
  subarray_halo(const mpi_grid<N>& grid, double* field, bool only_faces) {
    int sides = 1;
    for (std::size_t a = 0; a < N; ++a) sides *= 3;
    for (const bool sends : {false, true}) {
      for (int side = 0; side < sides; ++side)
        add(grid, field, side, sends ? side : sides - 1 - side, sends, only_faces);
    }
  }

  void exchange() { requests_.start(), requests_.wait(); }

 private:
  /// The digits of `side`, in base 3, say for each axis whether it lies before the block, along it, or after it.
  void add(const mpi_grid<N>& grid, double* field, int side, int tag, bool sends, bool only_faces) {
    std::array<int, N> extents{};
    std::array<int, N> counts{};
    std::array<int, N> starts{};
    int peer = 0;
    int outward = 0;
    for (std::size_t a = 0; a < N; ++a, side /= 3) {
      const int way = side % 3 - 1;
      const auto length = static_cast<int>(grid.owned[a]);
      const int there = (grid.at[a] + way + grid.blocks[a]) % grid.blocks[a];
      if (!grid.periodic && there != grid.at[a] + way) return;
      peer = peer * grid.blocks[a] + there;
      outward += way * way;
      extents[a] = length + 2 * grid.width;
      counts[a] = way == 0 ? length : grid.width;
      starts[a] = (way > 0 ? length : grid.width) + (sends ? 0 : way * grid.width);
    }
    if (outward == 0 || (only_faces && outward > 1)) return;
    MPI_Datatype type = MPI_DOUBLE;
    int count = 1;
    if (std::all_of(counts.begin(), counts.end() - 1, [](int each) { return each == 1; })) {
      std::ptrdiff_t offset = 0;
      for (std::size_t a = 0; a < N; ++a) offset = offset * extents[a] + starts[a];
      field += offset;
      count = counts.back();
    } else {
      MPI_Type_create_subarray(N, extents.data(), counts.data(), starts.data(), MPI_ORDER_C, MPI_DOUBLE, &type);
      MPI_Type_commit(&type);
    }
    sends ? MPI_Send_init(field, count, type, peer, tag, MPI_COMM_WORLD, requests_.add())
          : MPI_Recv_init(field, count, type, peer, tag, MPI_COMM_WORLD, requests_.add());
    if (type != MPI_DOUBLE) MPI_Type_free(&type);
  }

  persistent_requests requests_;
};

}  // namespace bench
