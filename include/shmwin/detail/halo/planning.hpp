#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <shmwin/detail/collective/execute.hpp>
#include <shmwin/detail/halo/halo_queue.hpp>
#include <shmwin/detail/window/node_wide_window.hpp>

namespace shmwin::detail {

/// The stages of `make_halo`: each rank tells its owners what it wants, and neighbours on a node get their buffers.
class planning {
 public:
  planning(const comm_state& comm, const halo_element& element, call_site site)
      : plan_(std::make_shared<halo_queue>(comm, element)),
        comm_(plan_->comm),
        scope_(comm_, operation::make_halo, site),
        call_(comm_.call_of(operation::make_halo, site)) {
    call_.element = element.kind.name;
  }

  [[nodiscard]] halo_plan& plan() const { return *plan_; }

  /// For what else the ranks must agree on.
  void sign(const label& form, std::uint64_t hash) {
    form_ = &form;
    hash_ = hash;
  }

  /// Owners accumulate the caller's ghosts in the order of this key, which is its rank by default.
  void set_order_key(int key) { order_key_ = key; }

  std::shared_ptr<halo_queue> finish(ghost_lister list) {
    std::optional<fault> problem;
    try {
      collect(list);
      acquire_tags();
    } catch (const usage_error&) {
      problem = objection_to(comm_, call_);
    }
    stage([&] { comm_.wait(agree(comm_, problem ? &*problem : nullptr)); });
    call_.reduction = form_;
    call_.initial = hash_;
    stage([&] { tell_owners(); });
    plan_->number = ++comm_.owner.halos_made;
    scope_.update({.bytes = plan_->ghost_count * plan_->element.kind.size});
    for (auto& [rank, n] : found_) keep(std::move(n));
    std::ranges::sort(plan_->neighbours, {}, &neighbour::order_key);
    share_buffers();
    return std::move(plan_);
  }

 private:
  /// Where the two buffers for a higher rank lie in the lower one's segment, which begins with a list of these.
  struct entry {
    std::size_t rank;
    std::size_t offset;
  };

  /// What a rank tells an owner, ahead of the selection that it wants.
  struct link_request {
    int rank;
    int order_key;
    int tag;  ///< Between nodes. If both neighbours have chosen one, they use that of the lower rank.
    bool has_separate_header;
  };

  template <class Body>
  void stage(Body body) const {
    perform(comm_, call_, body);
  }

  neighbour& neighbour_of(int rank) { return found_.try_emplace(rank, rank, plan_->element).first->second; }

  /// Until the owners have been told, a neighbour's `owned` is what the caller wants of it.
  void collect(ghost_lister list) {
    small_vector<interval> places;
    neighbour* latest = nullptr;
    list([&](const ghost_run& run) {
      comm_.ranks.require(run.owner, "the owner");
      if (run.count == 0) return;
      if (run.index < 0)
        raise<usage_error>({"the index ", run.index, " into the array of rank ", run.owner, " is negative"});
      if (run.place < 0) raise<usage_error>({"the place ", run.place, " is negative"});
      if (latest == nullptr || latest->rank != run.owner) latest = &neighbour_of(run.owner);
      const auto from = [&](std::int64_t first) {
        return interval{static_cast<std::size_t>(first), static_cast<std::size_t>(first) + run.count};
      };
      latest->owned.add(from(run.index));
      latest->ghosts.add(from(run.place));
      !places.empty() && places.back().end == from(run.place).begin ? void(places.back().end += run.count)
                                                                    : places.push_back(from(run.place));
      plan_->ghost_count += run.count;
    });
    std::ranges::sort(places, {}, &interval::begin);
    for (std::size_t i = 1; i < places.size(); ++i) {
      if (places[i].begin < places[i - 1].end) raise<usage_error>({"two ghosts have the place ", places[i].begin});
    }
    if (!places.empty()) plan_->ghost_extent = {places[0].begin, places.back().end};
  }

  /// Throws usage_error if the network has too few.
  void acquire_tags() {
    for (auto& [rank, n] : found_) {
      if (comm_.is_near(rank)) continue;
      tag_pool& tags = comm_.owner.shared->home->net->halo_tags;
      const int process = comm_.ranks[rank].process;
      const std::optional<int> number = tags.acquire(process);
      if (!number) {
        raise<usage_error>({"this MPI has tags for only ", tags.capacity,
                            " pairs of neighbours between this process and that of rank ", rank,
                            ", over all halos of a communicator; destroy some halos"});
      }
      n.tag = {tags, process, *number, process < comm_.ranks.process()};
    }
  }

  /// One `alltoallv` of parcels, each of which is a `link_request` and a selection.
  void tell_owners() {
    small_vector<std::byte> sent;
    small_vector<std::size_t> ends;
    for (auto& [rank, n] : found_) {
      n.owned.close();
      n.ghosts.close();
      // Copying a long run costs more than a second message.
      n.has_separate_header =
          (n.owned.bytes() > frame_pool::frame_size && (n.owned.is_one_run() || n.ghosts.is_one_run())) ||
          n.owned.bytes() > network::longest_piece / 2;
      const link_request request{comm_.rank, order_key_, n.tag.get_value(), n.has_separate_header};
      append(sent, bytes_of_one(request));
      std::exchange(n.owned, selection{plan_->element}).write(sent);
      ends.push_back(sent.size());
    }
    small_vector<raw_parcel> parcels;
    for (std::size_t at = 0; const auto& [rank, n] : found_) {
      const std::size_t end = ends[parcels.size()];
      parcels.push_back({rank, byte_span{sent}.first(end).subspan(std::exchange(at, end))});
    }
    small_vector<std::byte> received;
    const auto resize = [&](std::span<const std::size_t> lengths) {
      return received.reset(total_of(lengths)), received.data();
    };
    ragged_args args{operation::alltoallv, everyone, call_.site, kind_of<std::byte>};
    args.parcels = parcels;
    args.resize = resize;
    call unsigned_call = comm_.call_of(operation::alltoallv, call_.site);
    wait_for_task(comm_, ragged_parts{comm_, unsigned_call, args});
    for (const std::byte* at = received.begin(); at != received.end();) {
      const auto request = load<link_request>(at);
      neighbour& n = neighbour_of(request.rank);
      n.order_key = request.order_key;
      n.has_separate_header = n.has_separate_header || request.has_separate_header;
      if (!n.tag || request.rank < comm_.rank) n.tag = halo_tag{request.tag};
      at = n.owned.read(at + sizeof request);
    }
  }

  void keep(neighbour&& found) const {
    neighbour& n = plan_->neighbours.emplace_back(std::move(found));
    n.is_far = !comm_.is_near(n.rank);
    if (const interval wanted = n.owned.extent(); !wanted.empty()) {
      interval& all = plan_->owned_extent;
      if (wanted.end > all.end) plan_->wants_highest = n.rank;
      all = {all.empty() ? wanted.begin : std::min(all.begin, wanted.begin), std::max(all.end, wanted.end)};
    }
    // Data that fits shares the flag's cache line. Longer data does not, since a reader that polls would take that
    // line from the writer.
    const std::size_t alignment = plan_->shared_bytes.alignment;
    const std::size_t beside_flag = std::max(sizeof(round_header), plan_->element.kind.alignment);
    n.data_offset = beside_flag + n.get_max_bytes() <= line_size ? beside_flag : alignment;
    n.buffer_size = round_up(n.data_offset + n.get_max_bytes(), alignment);
    if (n.is_far) {
      n.storage_offset = std::exchange(plan_->storage_size, plan_->storage_size + 2 * n.buffer_size);
    } else if (n.rank == comm_.rank) {
      n.private_buffer = heap_bytes{n.buffer_size, alignment};
      n.buffers = {n.private_buffer.data(), n.private_buffer.data()};
    } else {
      n.local_rank = comm_.ranks[n.rank].local_rank;
    }
  }

  void share_buffers() const {
    small_vector<entry> entries;
    for (const neighbour& n : plan_->neighbours) {
      if (n.local_rank >= 0 && n.rank > comm_.rank) entries.push_back({index(n.rank), 2 * n.buffer_size});
    }
    std::size_t bytes = round_up(entries.size() * sizeof(entry), plan_->shared_bytes.alignment);
    for (entry& e : entries) bytes += std::exchange(e.offset, bytes);
    plan_->buffers = window_on_every_node(comm_, call_, plan_->shared_bytes, bytes, nullptr);
    std::byte* const own = plan_->buffers->own().data;
    copy_bytes(own, bytes_of(std::span{entries}).data(), entries.size() * sizeof(entry));
    for (neighbour& n : plan_->neighbours) {
      if (n.local_rank < 0 || n.rank < comm_.rank) continue;
      find_buffers(n, own, n.rank);
      for (std::byte* buffer : n.buffers) new (buffer) round_header{};
    }
    stage([&] { comm_.wait(barrier_once_entered(comm_)); });
    for (neighbour& n : plan_->neighbours) {
      if (n.local_rank >= 0 && n.rank < comm_.rank) find_buffers(n, plan_->buffers->of(n.rank).data, comm_.rank);
    }
  }

  /// The two start with different buffers.
  void find_buffers(neighbour& n, std::byte* segment, int higher) const {
    const auto* e = reinterpret_cast<const entry*>(segment);
    while (e->rank != index(higher)) ++e;
    n.buffers = {segment + e->offset, segment + e->offset + n.buffer_size};
    if (higher == comm_.rank) std::swap(n.buffers[0], n.buffers[1]);
  }

  std::shared_ptr<halo_queue> plan_;
  const comm_state& comm_;
  observed scope_;
  call call_;
  const label* form_ = &no_label;
  std::uint64_t hash_ = 0;
  int order_key_ = comm_.rank;
  std::map<int, neighbour> found_;
};

}  // namespace shmwin::detail
