#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include <shmwin/detail/base/chain.hpp>
#include <shmwin/status.hpp>

namespace shmwin::detail {

/// What a message is matched by. A receive's may have wildcards.
struct match_key {
  std::uint64_t context;
  int source;
  int tag;

  auto operator<=>(const match_key&) const = default;

  [[nodiscard]] bool accepts(const match_key& message) const {
    return context == message.context && (source == message.source || source == any_source) &&
           (tag == message.tag || tag == any_tag);
  }

  /// The keys of all receives that accept this message.
  [[nodiscard]] std::array<match_key, 4> patterns() const {
    return {*this, {context, any_source, tag}, {context, source, any_tag}, {context, any_source, any_tag}};
  }
};

struct matchable : link<matchable> {
  match_key key{};
  std::uint64_t number = 0;  ///< In the order of queueing; 0 until it is indexed.
};

/// Receives that wait for messages, or messages that wait for receives, oldest first.
/// Matching in order only looks at the first. Items that a search passes over move to an index, so that none is passed
/// over many times, and any order of matching takes O(log n) a message.
template <class Item, bool HoldsReceives>
class match_queue {
 public:
  void push(Item& item) { recent_.push_back(item); }

  /// The oldest item that matches, or null.
  [[nodiscard]] Item* find(const match_key& key) {
    if (!index_.empty()) {
      if (Item* indexed = look_up(key)) return indexed;
    }
    std::size_t passed = 0;
    for (matchable& m : recent_) {
      if (HoldsReceives ? m.key.accepts(key) : key.accepts(m.key)) return static_cast<Item*>(&m);
      if (++passed > longest_scan) index_oldest();
    }
    return nullptr;
  }

  void erase(Item& item) {
    matchable& m = item;
    m.unlink();
    for (std::size_t i = 0; m.number != 0 && i < (HoldsReceives ? 1U : 4U); ++i)
      index_.erase({m.key.patterns()[i], m.number});
    m.number = 0;
  }

  [[nodiscard]] Item* oldest() {
    return static_cast<Item*>(indexed_.front() != nullptr ? indexed_.front() : recent_.front());
  }

  /// `visit(Item&)` may erase that item.
  template <class Visit>
  void for_each(Visit visit) {
    for (chain<matchable>* items : {&indexed_, &recent_}) {
      for (matchable& m : *items) visit(static_cast<Item&>(m));
    }
  }

 private:
  static constexpr std::size_t longest_scan = 16;

  /// A receive is listed under its own key, and looked for under all that accept the message; a message the reverse.
  [[gnu::noinline]] void index_oldest() {
    matchable& m = *recent_.front();
    m.unlink();
    indexed_.push_back(m);
    m.number = ++indexed_count_;
    for (std::size_t i = 0; i < (HoldsReceives ? 1U : 4U); ++i)
      index_.emplace(std::pair{m.key.patterns()[i], m.number}, &m);
  }

  [[gnu::noinline]] Item* look_up(const match_key& key) {
    matchable* best = nullptr;
    for (std::size_t i = 0; i < (HoldsReceives ? 4U : 1U); ++i) {
      const match_key pattern = key.patterns()[i];
      const auto found = index_.lower_bound({pattern, 0});
      if (found == index_.end() || found->first.first != pattern) continue;
      if (best == nullptr || found->second->number < best->number) best = found->second;
    }
    return static_cast<Item*>(best);
  }

  chain<matchable> indexed_;  // all older than those in `recent_`
  chain<matchable> recent_;
  std::map<std::pair<match_key, std::uint64_t>, matchable*> index_;
  std::uint64_t indexed_count_ = 0;
};

}  // namespace shmwin::detail
