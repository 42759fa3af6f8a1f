// Random programs of collectives against a serial model.
#include <algorithm>
#include <chrono>
#include <memory>
#include <numeric>
#include <random>
#include <thread>

#include "programs.hpp"

namespace {

/// x -> a x + b. Composing these is associative and does not commute.
struct affine {
  std::uint32_t a, b;
  std::uint32_t padding = 0;  // makes the size no power of two

  bool operator==(const affine&) const = default;
  friend affine operator+(const affine& f, const affine& g) { return {f.a * g.a, f.b * g.a + g.b}; }
};

template <class T>
T element_of(int rank, std::size_t i, std::size_t salt) {
  const std::uint64_t bits = sw::detail::mix(sw::detail::mix(salt, uz(rank)), i);
  if constexpr (std::same_as<T, affine>) {
    return {static_cast<std::uint32_t>(bits) | 1U, static_cast<std::uint32_t>(bits >> 32U)};
  } else {
    return static_cast<T>(bits);
  }
}

/// A call under way, and what must then hold.
struct outstanding {
  sw::request<> request;
  std::function<void()> check;
};

/// One call. Every rank draws the same numbers from `random`.
template <class T>
class random_call {
 public:
  random_call(comm& c, std::mt19937& random, std::size_t longest, std::span<std::byte> shared)
      : c_(c),
        me_(c.rank()),
        p_(c.size()),
        kind_(random() % 14),
        salt_(random()),
        blocking_(random() % 2 == 0),
        root_(static_cast<int>(random() % uz(p_))),
        shared_(shared) {
    const std::array<std::size_t, 4> limits{2, 20, std::min<std::size_t>(longest, 700), longest};
    n_ = random() % limits[random() % 4];
    if (kind_ >= 5) n_ = std::min(n_, 2 * longest / uz(p_) + 1);  // these have a block for each rank
  }

  sw::request<> start() {
#define CALL(name, ...) (blocking_ ? (sw::name(c_, __VA_ARGS__), sw::request<>{}) : sw::i##name(c_, __VA_ARGS__))
    const auto sum = sw::op::sum;
    const bool is_root = me_ == root_;
    const T initial = element_of<T>(0, 0, 0);
    switch (kind_) {
      case 0: return expect_part(root_, 0, n_), buffers(n_, n_), out_ = in_, CALL(broadcast, in_, root_);
      case 1: return expect_fold(p_, 0), buffers(n_, n_, true), CALL(allreduce, in_, out_, sum);
      case 2:
        return is_root ? expect_fold(p_, 0) : void(), buffers(n_, is_root ? n_ : 0, is_root),
               CALL(reduce, in_, out_, sum, root_);
      case 3: return expect_fold(me_ + 1, 0), buffers(n_, n_, true), CALL(inclusive_scan, in_, out_, sum);
      case 4:
        return expect_fold(me_, 0, &initial), buffers(n_, n_, true), CALL(exclusive_scan, in_, out_, sum, initial);
      case 5: return expect_fold(p_, uz(me_) * n_), buffers(n_ * uz(p_), n_), CALL(reduce_scatter, in_, out_, sum);
      case 6: return expect_each(true, 0), buffers(n_), CALL(allgather, in_, out_);
      case 7: return expect_each(is_root, 0), buffers(n_), CALL(gather, in_, out_, root_);
      case 8:
        return expect_part(root_, uz(me_) * n_, n_), buffers(is_root ? n_ * uz(p_) : 0),
               CALL(scatter, in_, out_, root_);
      case 9: return expect_each(true, uz(me_) * n_), buffers(n_ * uz(p_)), CALL(alltoall, in_, out_);
      case 10: return expect_ragged(true, false), buffers(count(me_, 0)), CALL(allgatherv, in_, out_);
      case 11: return expect_ragged(is_root, false), buffers(count(me_, 0)), CALL(gatherv, in_, out_, root_);
      case 12:
        expect_part(root_, offset(root_, me_), count(root_, me_));
        return buffers(is_root ? offset(root_, p_) : 0), CALL(scatterv, in_, out_, root_);
      default:
        std::vector<std::size_t> counts(uz(p_));
        for (int to = 0; to < p_; ++to) counts[uz(to)] = count(me_, to);
        return expect_ragged(true, true), buffers(offset(me_, p_)), CALL(alltoallv, sw::blocks{in_, counts}, out_);
    }
#undef CALL
  }

  void check() const {
    if (std::ranges::equal(out_, expected_)) return;
    expect(false, "the model's result from call " + std::to_string(kind_) + " of length " + std::to_string(n_));
  }

 private:
  /// Of a ragged call: a third are empty.
  [[nodiscard]] std::size_t count(int from, int to) const {
    const auto bits = element_of<std::uint64_t>(from, uz(to), salt_ + 1);
    return bits % 3 == 0 ? 0 : bits / 3 % (n_ + 1);
  }
  [[nodiscard]] std::size_t offset(int from, int to) const {
    std::size_t sum = 0;
    for (int before = 0; before < to; ++before) sum += count(from, before);
    return sum;
  }

  void expect_part(int rank, std::size_t first, std::size_t length) {
    for (std::size_t i = 0; i < length; ++i) expected_.push_back(element_of<T>(rank, first + i, salt_));
  }
  void expect_each(bool receives, std::size_t first) {
    for (int rank = 0; receives && rank < p_; ++rank) expect_part(rank, first, n_);
  }
  void expect_ragged(bool receives, bool personal) {
    for (int rank = 0; receives && rank < p_; ++rank)
      expect_part(rank, personal ? offset(rank, me_) : 0, count(rank, personal ? me_ : 0));
  }
  void expect_fold(int ranks, std::size_t first, const T* initial = nullptr) {
    initial != nullptr ? expected_.assign(n_, *initial) : expect_part(0, first, n_);
    for (int rank = initial != nullptr ? 0 : 1; rank < ranks; ++rank) {
      for (std::size_t i = 0; i < n_; ++i)
        expected_[i] = sw::op::sum(expected_[i], element_of<T>(rank, first + i, salt_));
    }
  }

  /// In a quarter of the calls all buffers are private, in a quarter all in a window, and in the rest a mixture.
  void buffers(std::size_t in_length, std::size_t out_length, bool may_be_in_place = false) {
    const std::size_t choice = salt_ % 4 < 2 ? salt_ % 4 * 3 : element_of<std::size_t>(me_, 0, salt_) % 4;
    own_.resize(in_length + out_length);
    const std::span<T> shared{reinterpret_cast<T*>(shared_.data()), own_.size()};
    EXPECT(shared.size_bytes() <= shared_.size());
    in_ = (choice % 2 == 1 ? shared : std::span{own_}).first(in_length);
    out_ = may_be_in_place && salt_ / 4 % 3 == 0 ? in_ : (choice >= 2 ? shared : std::span{own_}).last(out_length);
    for (std::size_t i = 0; i < in_length; ++i) in_[i] = element_of<T>(me_, i, salt_);
  }
  void buffers(std::size_t in_length) { buffers(in_length, expected_.size()); }

  comm& c_;
  int me_;
  int p_;
  std::size_t kind_;
  std::size_t salt_;
  bool blocking_;
  int root_;
  std::size_t n_;
  std::span<std::byte> shared_;
  std::vector<T> own_;
  std::vector<T> expected_;
  std::span<T> in_;
  std::span<T> out_;
};

template <class T>
outstanding start_call(comm& c, std::mt19937& random, std::size_t longest, std::span<std::byte> shared) {
  const auto call = std::make_shared<random_call<T>>(c, random, longest, shared);
  return {call->start(), [call] { call->check(); }};
}

}  // namespace

void run_random_program(comm& world, unsigned seed, int calls, std::size_t longest) {
  constexpr std::size_t depth = 5;
  const std::size_t room = sw::detail::round_up((4 * longest + 4 * uz(world.size())) * sizeof(affine), 64);
  window<std::byte> memory{world, depth * room};
  std::mt19937 common{seed};
  std::mt19937 own{seed + 1 + static_cast<unsigned>(world.rank())};
  std::array<outstanding, depth> under_way;
  const auto finish = [](outstanding& o) {
    o.request.wait();
    if (o.check) std::exchange(o.check, {})();
  };
  for (int i = 0; i < calls; ++i) {
    const std::size_t slot = uz(i) % depth;
    finish(under_way[slot]);
    if (own() % (4 * uz(world.size())) == 0) std::this_thread::sleep_for(std::chrono::microseconds{own() % 2000});
    std::mt19937 random{common()};
    comm& c = random() % 5 == 0 ? world.node() : world;
    const auto start = std::array{start_call<std::int64_t>, start_call<affine>, start_call<std::uint8_t>}[random() % 3];
    under_way[slot] = start(c, random, longest, memory.local().subspan(slot * room, room));
    if (own() % 3 == 0) finish(under_way[own() % depth]);
    if (common() % 10 == 0) common() % 2 == 0 ? memory.sync() : static_cast<void>(sw::ibarrier(world));
  }
  std::ranges::for_each(under_way, finish);
}

TEST_CASE("random programs agree with a serial model", "[random][wide]") {
  const bool wide = asked().ranks() > sw::detail::fan_in;
  for (const char* shape : {"flat", "tree"}) {
    const scoped_variable sync{"SHMWIN_SYNC", shape};
    const unsigned seed = 2 * test_seed() + (shape[0] == 't' ? 1 : 0);
    on_ranks([&](comm& world) {
      const bool wide_node = world.node().size() > sw::detail::fan_in;
      EXPECT(state_of(world).steps.is_tree() == (wide_node && shape[0] == 't'));
      run_random_program(world, seed, wide ? 6000 / world.size() + 20 : 200,
                         wide ? 200000 / uz(world.size()) + 1500 : 30000);
    });
  }
}
