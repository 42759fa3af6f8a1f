#include "fabric.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>

#include <shmwin/detail/cluster/network_algorithms.hpp>

namespace {

namespace core = sw::detail;
using core::byte_span;
using bytes = std::vector<std::byte>;

thread_local std::size_t looks_of_thread = 0;

/// What the processes of one communicator share.
struct job {
  struct transfer {
    byte_span data;
    bytes copy;
    traffic_count* receiver_count = nullptr;
    std::atomic<bool> is_over{false};
  };

  /// One of the two lists is empty.
  struct waiting {
    std::deque<std::shared_ptr<transfer>> sends;
    std::deque<std::shared_ptr<transfer>> receives;
  };

  job(const cluster& c, int processes) : shape(c), all(processes) {}

  const cluster& shape;
  std::barrier<> all;
  std::atomic<bool> has_failed{false};
  std::mutex mutex;
  std::map<std::tuple<core::network::traffic, int, int, int>, waiting> transfers;
  std::set<std::pair<int, core::departure_scope>> departed;
  std::map<int, std::deque<bytes>> packets;
  std::map<std::pair<int, std::size_t>, core::mapping> slabs;
  std::map<int, core::open_file> files;
  std::map<std::pair<std::vector<int>, int>, std::shared_ptr<job>> parts;
};

class fabric final : public core::network {
 public:
  explicit fabric(job& shared) : network(100000, 100000), job_(shared), threads_(uz(shared.shape.threads)) {}

  ticket send(const route& way, byte_span data) override { return start(way, data, true); }
  ticket receive(const route& way, byte_span data) override { return start(way, data, false); }

  void discard(const route& way, std::size_t length) override {
    bytes buffer(length);
    for (const ticket t = receive(way, buffer); !finished(t);) std::this_thread::yield();
  }

  bool finished(ticket t) override {
    auto* const mine = reinterpret_cast<std::shared_ptr<job::transfer>*>(t);  // NOLINT(performance-no-int-to-ptr)
    if (!(*mine)->is_over) return false;
    delete mine;
    --open_;
    return true;
  }

  ticket post(const core::place& /*from*/, const core::place& to, byte_span head, byte_span payload) override {
    const std::scoped_lock guard{job_.mutex};
    bytes& packet = job_.packets[to.origin].emplace_back(head.begin(), head.end());
    packet.insert(packet.end(), payload.begin(), payload.end());
    return 0;
  }

  bool is_sent(const core::place& /*from*/, ticket /*packet*/) override { return true; }
  bool is_congested(const core::place& /*from*/) override { return false; }

  byte_span fetch(const core::place& to) override {
    ++looks_of_thread;
    const std::scoped_lock guard{job_.mutex};
    std::deque<bytes>& queue = job_.packets[to.origin];
    if (queue.empty()) return {};
    bytes& fetched = threads_[uz(to.thread)].fetched = std::move(queue.front());
    queue.pop_front();
    return fetched;
  }

  ticket query_departure(const core::place& /*from*/, const core::place& to, core::departure_scope scope) override {
    return 2 * uz(to.origin) + static_cast<ticket>(scope);
  }

  query_state poll_query(ticket query) override {
    const std::scoped_lock guard{job_.mutex};
    const bool has_left =
        job_.departed.contains({static_cast<int>(query / 2), static_cast<core::departure_scope>(query % 2)});
    return has_left ? query_state::departed : query_state::pending;
  }

  void acknowledge_query(const core::place& /*self*/, int /*process*/, core::departure_scope /*scope*/) override {}

  void signal_departure(const core::place& self, core::departure_scope scope) override {
    const std::scoped_lock guard{job_.mutex};
    job_.departed.insert({self.origin, scope});
  }

  core::frame_pool& get_frames(const core::place& self) override { return threads_[uz(self.thread)].frames; }

  double seconds() override {
    return std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count();
  }

  traffic_count take_count() {
    const std::scoped_lock guard{job_.mutex};
    count_.looks = std::exchange(looks_of_thread, 0);
    return std::exchange(count_, {});
  }

 private:
  struct thread_state {
    bytes fetched;
    core::frame_pool frames;
  };

  static decltype(job::transfers)::key_type key_of(const route& way) {
    return {way.kind, way.from.origin, way.to.origin, way.tag};
  }

  ticket start(const route& way, byte_span data, bool sends) {
    auto mine = std::make_shared<job::transfer>();
    mine->data = data;
    if (sends && way.kind != traffic::messages && data.size() <= job_.shape.longest_eager) {
      mine->data = mine->copy = {data.begin(), data.end()};
      mine->is_over = true;
    }
    const std::scoped_lock guard{job_.mutex};
    mine->receiver_count = sends ? nullptr : &count_;
    count_ = {count_.messages + 1, count_.bytes + (sends ? data.size() : 0),
              std::max<std::size_t>(count_.most_open, ++open_)};
    auto& [all_sends, all_receives] = job_.transfers[key_of(way)];
    (sends ? all_sends : all_receives).push_back(mine);
    if (!all_sends.empty() && !all_receives.empty()) {
      const byte_span from = all_sends.front()->data;
      const byte_span to = all_receives.front()->data;
      all_receives.front()->receiver_count->bytes += from.size();
      std::ranges::copy(from.first(std::min(from.size(), to.size())), to.begin());
      for (auto* side : {&all_sends, &all_receives}) side->front()->is_over = true, side->pop_front();
      if (all_sends.empty() && all_receives.empty()) job_.transfers.erase(key_of(way));
    }
    return reinterpret_cast<ticket>(new std::shared_ptr{std::move(mine)});
  }

  job& job_;
  std::vector<thread_state> threads_;
  traffic_count count_;
  std::atomic<std::size_t> open_{0};
};

class simulated_host final : public core::host {
 public:
  simulated_host(core::layout where, std::shared_ptr<job> shared)
      : host(std::move(where), core::complete({}), true), job_(std::move(shared)), network(*job_) {
    needs_polling = true;
    if (ranks.node_count() == 1) return;
    net = &network;
    cluster = &algorithms_;
  }

  std::byte* map_slab(std::size_t size) override {
    const std::scoped_lock guard{job_->mutex};
    core::mapping& slab = job_->slabs[{ranks.node(), slab_count_++}];
    if (const core::open_file file{slab ? -1 : memfd_create("slab", 0)}; file && core::resize(file, size))
      slab = core::map_file(file, {0, size}, core::huge_pages::by_advice);
    return slab.get();
  }

  std::vector<core::open_file> open_files() override {
    const std::scoped_lock guard{job_->mutex};
    core::open_file& file = job_->files[ranks.node()];
    if (!file) file = core::open_file{memfd_create("node", 0)};
    std::vector<core::open_file> own;
    own.emplace_back(dup(file.descriptor()));
    return own;
  }

  bool everywhere(bool condition) override {
    if (!condition) job_->has_failed = true;
    job_->all.arrive_and_wait();
    return !job_->has_failed;
  }

  std::shared_ptr<host> subset(std::span<const int> chosen, std::uint64_t /*context*/) override {
    core::layout where = ranks.subset(chosen);
    const std::vector<int> key{chosen.begin(), chosen.end()};
    const std::scoped_lock guard{job_->mutex};
    std::shared_ptr<job>& part = job_->parts[{key, times_chosen_[key]++}];
    if (!part) part = std::make_shared<job>(job_->shape, where.process_count());
    return std::make_shared<simulated_host>(std::move(where), part);
  }

  [[noreturn]] void abort() override { _exit(1); }

 private:
  std::shared_ptr<job> job_;
  core::network_algorithms algorithms_;
  std::size_t slab_count_ = 0;
  std::map<std::vector<int>, int> times_chosen_;

 public:
  fabric network;
};

void run_process(const cluster& shape, int process, const std::shared_ptr<job>& shared,
                 const std::function<void(comm&)>& body, bool outside_run) {
  const auto place_of = [&](int rank) {
    return core::place{shape.node_of(rank), rank / shape.threads, rank % shape.threads, rank};
  };
  std::vector ranks =
      core::start_ranks(std::make_shared<simulated_host>(core::layout{shape.ranks(), process, place_of}, shared));
  const auto checked = [&](core::comm_ptr rank) {
    comm world = core::access::make<backend>(std::move(rank));
    EXPECT(world.size() == shape.ranks() && world.node_count() == std::ranges::max(shape.node_of_process) + 1);
    EXPECT(world.node().size() ==
           shape.threads * std::ranges::count(shape.node_of_process, shape.node_of(world.rank())));
    body(world);
  };
  outside_run ? checked(std::move(ranks.at(0))) : core::run_ranks(ranks, checked, sw::call_site::current());
}

void run_processes(const cluster& shape, const std::function<void(comm&)>& body, bool outside_run) {
  const auto count = static_cast<int>(shape.node_of_process.size());
  const auto shared = std::make_shared<job>(shape, count);
  std::vector<std::future<void>> processes;
  processes.reserve(uz(count));
  for (int process = 0; process < count; ++process)
    processes.push_back(
        std::async(std::launch::async, [&, process] { run_process(shape, process, shared, body, outside_run); }));
  for (std::future<void>& process : processes) process.get();
}

}  // namespace

cluster cluster::of(int nodes, int processes) {
  cluster shape;
  for (int node = 0; node < nodes; ++node)
    shape.node_of_process.insert(shape.node_of_process.end(), uz(processes), node);
  shape.longest_eager = 1000;
  return shape;
}

traffic_count take_traffic(const comm& world) {
  return static_cast<simulated_host&>(*state_of(world).owner.shared->home).network.take_count();
}

void on_cluster(const cluster& shape, const std::function<void(comm&)>& body) {
  CHECK_NOTHROW(run_processes(shape, body, false));
}

std::string outcome_on(const cluster& shape, const std::function<void(comm&)>& body, bool outside_run) {
  const captured_stderr printed;
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    const std::string thrown = thrown_by([&] { run_processes(shape, body, outside_run); });
    if (thrown != "nothing") std::fputs(thrown.c_str(), stderr);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFEXITED(status)) return "hung or crashed: " + printed.text();
  return (WEXITSTATUS(status) == 0 ? "ended: " : "aborted: ") + printed.text();
}
