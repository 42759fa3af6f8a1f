// A transfer that has been started needs no further call of the library from its sender.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "harness.hpp"

namespace {

/// Lets rank 0 wait for another rank without calling the library. It calls MPI meanwhile, as in `MPI_Barrier`.
class outside_signal {
 public:
  void notify(const comm& world) {
    if (asked().is_here(0)) return void(count_ += 1);
#ifdef WITH_MPI
    MPI_Send(nullptr, 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD);
#endif
    EXPECT(world.rank() != 0);
  }

  /// Returns false after a timeout.
  [[nodiscard]] bool wait() {
    for (int attempt = 0; attempt < 20000; ++attempt) {
      if (count_.exchange(0) != 0 || receive_from_other_process()) return true;
      std::this_thread::sleep_for(std::chrono::microseconds{500});
    }
    return false;
  }

 private:
  static bool receive_from_other_process() {
    int is_found = 0;
#ifdef WITH_MPI
    if (asked().backend_name != "threads")
      MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &is_found, MPI_STATUS_IGNORE);
    if (is_found != 0) MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
    return is_found != 0;
  }

  [[maybe_unused]] static constexpr int tag = 91;
  std::atomic<int> count_{0};
};

/// Rank 0 starts `count` sends of `length` elements, and leaves the library until the receiver has them all.
void check_isends(std::size_t count, std::size_t length) {
  outside_signal received;
  on_ranks([&](comm& world) {
    for (const int receiver : {1, world.size() - 1}) {
      const std::vector<std::int64_t> expected = data_of(receiver, length);
      std::vector<sw::request<>> sends;
      for (std::size_t i = 0; world.rank() == 0 && i < count; ++i)
        sends.push_back(sw::isend(world, expected, receiver));
      if (world.rank() == 0) EXPECT(received.wait());
      if (world.rank() == receiver) {
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
        for (std::size_t i = 0; i < count; ++i) EXPECT(sw::recv_message<std::int64_t>(world, 0).values == expected);
        received.notify(world);
      }
      sw::wait_all(sends);
      sw::barrier(world);
    }
  });
}

}  // namespace

TEST_CASE("isends of any number and length arrive while their sender is outside the library", "[peers]") {
  check_isends(3000, 1);
  check_isends(300, 512);
  check_isends(40, 700);
  check_isends(3, 100000);
  kernel_copies.denied = true;
  CHECK_NOTHROW(check_isends(3, 100000));
  kernel_copies.denied = false;
}

TEST_CASE("rounds in flight on one halo complete while a neighbour is outside the library", "[peers]") {
  outside_signal completed;
  on_ranks([&](comm& world) {
    for (const auto& [partner, length] : {std::pair{1, 3UZ}, {world.size() - 1, 3UZ}, {world.size() - 1, 40000UZ}}) {
      const int other = world.rank() == 0 ? partner : 0;
      std::vector<int> indices(world.rank() == 0 || world.rank() == partner ? length : 0);
      std::ranges::iota(indices, 0);
      auto halo = sw::make_halo<std::int64_t>(world, {sw::parcel{other, indices}});
      if (world.rank() == partner) std::this_thread::sleep_for(std::chrono::milliseconds{20});

      std::array<std::vector<std::int64_t>, 5> owned;
      std::array<std::vector<std::int64_t>, 5> ghosts;
      std::vector<sw::request<>> rounds;
      for (int i = 0; i < 5; ++i) {
        owned.at(uz(i)) = ghosts.at(uz(i)) = data_of(10 * world.rank() + i, indices.size());
        rounds.push_back(i == 2 ? halo.iaccumulate(ghosts.at(uz(i)), owned.at(uz(i)), sw::op::sum)
                                : halo.iexchange(owned.at(uz(i)), ghosts.at(uz(i))));
      }
      if (world.rank() == 0) EXPECT(completed.wait());
      sw::wait_all(rounds);
      if (world.rank() == partner) completed.notify(world);
      for (const int i : {0, 1, 3, 4}) EXPECT(ghosts.at(uz(i)) == data_of(10 * other + i, indices.size()));
      for (std::size_t k = 0; k < indices.size(); ++k)
        EXPECT(owned[2][k] == datum(10 * world.rank() + 2, k) + datum(10 * other + 2, k));
    }
  });
}

TEST_CASE("a round that reads what an earlier one writes runs after it") {
  on_ranks([](comm& world) {
    const std::array first{0};
    auto shift = sw::make_halo<int>(world, {sw::parcel{(world.rank() + 1) % world.size(), first}});
    std::vector<int> values(50, world.rank());
    std::vector<sw::request<>> rounds;
    if (world.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds{20});
    for (std::size_t i = 1; i + 1 < values.size(); ++i)
      rounds.push_back(shift.iexchange(std::span{&values[i - 1], 1}, values[i]));
    shift.exchange(values[values.size() - 2], values.back());
    sw::wait_all(rounds);
    for (int i = 0; const int value : values) EXPECT(value == (world.rank() + i++) % world.size());
  });
}

TEST_CASE("a poll visits one halo once, however many requests are queued on it", "[peers]") {
  on_ranks([](comm& world) {
    const sw::grid<1> ring{world, {world.size()}, 1, {true}};
    auto halo = sw::make_halo<int>(world, ring);
    std::vector<std::array<int, 3>> fields(300, {-1, world.rank(), -1});
    std::vector<sw::request<>> rounds;
    const auto start_all = [&] {
      for (std::array<int, 3>& field : fields) rounds.push_back(halo.iexchange(field));
    };
    if (world.rank() == 0) {
      start_all();
      sw::detail::progress_engine& progress = *state_of(world).self().progress;
      const std::scoped_lock guard{progress};
      int hook_count = 0;
      for ([[maybe_unused]] const auto& hook : progress.hooks) ++hook_count;
      EXPECT(hook_count <= 3);  // with the mailbox and the monitor
    }
    sw::barrier(world);
    if (world.rank() != 0) start_all();
    sw::wait_all(rounds);
    const int right = ring.owner_of({(ring.first()[0] + 1) % uz(world.size())});
    EXPECT(std::ranges::all_of(fields, [&](const std::array<int, 3>& field) { return field[2] == right; }));
  });
}
