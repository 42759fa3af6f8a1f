#pragma once

#include <array>
#include <atomic>
#include <memory>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin::detail {

/// An observer's state for each rank that calls it. Ranks find and add theirs at the same time, without a lock:
/// a node is published by the release that links it, and stays until the end.
template <class Slot>
class rank_slots {
 public:
  rank_slots() = default;
  rank_slots(const rank_slots&) = delete;
  rank_slots& operator=(const rank_slots&) = delete;

  ~rank_slots() {
    for (std::atomic<node*>& bucket : buckets_) {
      for (node* n = bucket.load(); n != nullptr;) n = std::unique_ptr<node>{n}->next.load();
    }
  }

  Slot& operator[](int rank) {
    std::atomic<node*>* place = &buckets_[index(rank) % buckets_.size()];
    for (;;) {
      node* n = place->load(std::memory_order_acquire);
      if (n == nullptr) {
        auto fresh = std::make_unique<node>(rank);
        if (place->compare_exchange_strong(n, fresh.get(), std::memory_order_acq_rel)) return fresh.release()->slot;
      }
      if (n->rank == rank) return n->slot;
      place = &n->next;
    }
  }

  /// Calls `visit(rank, slot)` for each.
  template <class Visit>
  void for_each(Visit visit) {
    for (std::atomic<node*>& bucket : buckets_) {
      for (node* n = bucket.load(); n != nullptr; n = n->next.load()) visit(n->rank, n->slot);
    }
  }

 private:
  struct node {
    explicit node(int r) : rank(r) {}

    int rank;
    std::atomic<node*> next{nullptr};
    alignas(flag_spacing) Slot slot{};
  };

  std::array<std::atomic<node*>, 256> buckets_{};
};

}  // namespace shmwin::detail
