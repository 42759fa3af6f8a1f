#include "pinning_transport.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>
#include <mutex>
#include <vector>

namespace {

class pipe_ends {
 public:
  pipe_ends() {
    std::array<int, 2> ends{};
    EXPECT(pipe(ends.data()) == 0);
    reader = sw::detail::open_file{ends[0]};
    writer = sw::detail::open_file{ends[1]};
  }

  sw::detail::open_file reader;
  sw::detail::open_file writer;
};

/// A pipe holds a reference to the page, whatever happens to its mapping.
class pinned_page {
 public:
  explicit pinned_page(std::byte* page) : address(page) {
    const iovec whole{page, sw::detail::page_size()};
    EXPECT(std::cmp_equal(vmsplice(pipe_.writer.descriptor(), &whole, 1, 0), whole.iov_len));
  }

  /// In how many of `bytes`, which lie on the page, the pinned page differs from the mapped one.
  [[nodiscard]] std::size_t count_stale_bytes(std::span<const std::byte> bytes) const {
    const pipe_ends copy;
    std::vector<std::byte> pinned(sw::detail::page_size());
    EXPECT(std::cmp_equal(tee(pipe_.reader.descriptor(), copy.writer.descriptor(), pinned.size(), 0), pinned.size()));
    EXPECT(std::cmp_equal(read(copy.reader.descriptor(), pinned.data(), pinned.size()), pinned.size()));
    return static_cast<std::size_t>(std::ranges::count_if(
        bytes, [&](const std::byte& b) { return b != pinned[static_cast<std::size_t>(&b - address)]; }));
  }

  std::byte* address;

 private:
  pipe_ends pipe_;
};

struct registration_cache {
  /// Three pages stand for a buffer, so that a few hundred descriptors cover many buffers.
  void use(const void* start, int length, bool is_send) {
    const sw::detail::byte_span buffer{static_cast<std::byte*>(const_cast<void*>(start)), uz(length)};
    const std::scoped_lock guard{mutex};
    if (slabs == nullptr || buffer.empty() || slabs->around(buffer) == nullptr) return;
    for (const std::size_t offset : {std::size_t{0}, buffer.size() / 2, buffer.size() - 1}) {
      std::byte* const page = sw::detail::pages_around(buffer.subspan(offset, 1)).data();
      const auto known = std::ranges::find(pages, page, &pinned_page::address);
      if (known == pages.end()) {
        pages.emplace_front(page);
        if (pages.size() > 300) pages.pop_back();
      } else if (is_send) {
        ++counts.send_hits;
        counts.stale_send_bytes += known->count_stale_bytes({std::max(page, buffer.data()), &buffer[offset] + 1});
      } else {
        ++counts.receive_hits;
        for (int i = 0; i < 2; ++i) {  // a write to the buffer must show in the pinned page
          buffer[offset] = ~buffer[offset];
          counts.stale_receive_bytes += known->count_stale_bytes(buffer.subspan(offset, 1));
        }
      }
    }
  }

  std::mutex mutex;
  const sw::detail::slab_table* slabs = nullptr;
  std::list<pinned_page> pages;
  pinning_transport::counts counts;
};

registration_cache pinning_cache;

void unpin_pages(const void* start, std::size_t bytes) {
  const std::scoped_lock guard{pinning_cache.mutex};
  std::erase_if(pinning_cache.pages, [&](const pinned_page& page) {
    return reinterpret_cast<std::uintptr_t>(page.address) - reinterpret_cast<std::uintptr_t>(start) < bytes;
  });
}

}  // namespace

pinning_transport::pinning_transport(const comm& world, bool has_memory_hooks) {
  const std::scoped_lock guard{pinning_cache.mutex};
  pinning_cache.slabs = &state_of(world).owner.shared->memory.space.slabs;
  pinning_cache.counts = {};
  if (has_memory_hooks) discard_hook = &unpin_pages;
}

pinning_transport::~pinning_transport() {
  const std::scoped_lock guard{pinning_cache.mutex};
  discard_hook = nullptr;
  pinning_cache.slabs = nullptr;
  pinning_cache.pages.clear();
}

pinning_transport::counts pinning_transport::get_counts() {
  const std::scoped_lock guard{pinning_cache.mutex};
  return pinning_cache.counts;
}

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  pinning_cache.use(buf, count, true);
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Issend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                          MPI_Request* request) {
  pinning_cache.use(buf, count, true);
  return PMPI_Issend(buf, count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  pinning_cache.use(buf, count, false);
  return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}
