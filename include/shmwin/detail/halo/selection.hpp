#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <shmwin/detail/base/callback.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/erased/halo_args.hpp>

namespace shmwin::detail {

/// Some elements of an array, in an order, and perhaps several times. Long runs are stored as such, and the rest is
/// listed.
class selection {
 public:
  explicit selection(const halo_element& element) : element_(&element) {}

  [[nodiscard]] std::size_t bytes() const { return count_ * size(); }

  /// From the lowest element to past the highest.
  [[nodiscard]] interval extent() const { return extent_; }

  [[nodiscard]] bool is_one_run() const { return pieces_.size() == 1 && !pieces_[0].is_listed; }

  /// Its bytes in `array` if it is one run, and otherwise nothing.
  [[nodiscard]] byte_span as_one_run(std::byte* array) const {
    return is_one_run() ? byte_span{array + extent_.begin * size(), bytes()} : byte_span{};
  }

  void add(interval run) {
    extent_ = count_ == 0 ? run : interval{std::min(extent_.begin, run.begin), std::max(extent_.end, run.end)};
    count_ += run.size();
    if (run.begin != open_.end) close(), open_.begin = run.begin;
    open_.end = run.end;
  }

  /// Comes after the last `add`.
  void close() {
    constexpr std::size_t shortest_run = 128;  // bytes; a shorter one is copied faster by a loop than by a call
    const interval run = std::exchange(open_, {});
    if (run.empty()) return;
    if ((run.size() > 1 && run.size() * size() >= shortest_run) || run.end > UINT32_MAX)
      return pieces_.push_back({run.begin, run.size(), false});
    if (pieces_.empty() || !pieces_.back().is_listed) pieces_.push_back({list_.size(), 0, true});
    pieces_.back().count += run.size();
    for (std::size_t i = run.begin; i < run.end; ++i) list_.push_back(static_cast<std::uint32_t>(i));
  }

  /// Appends what `read` needs.
  void write(small_vector<std::byte>& to) const {
    const head h{pieces_.size(), list_.size(), count_, extent_};
    for (const byte_span part : {bytes_of_one(h), bytes_of(std::span{pieces_}), bytes_of(std::span{list_})})
      append(to, part);
  }

  /// Returns where its bytes end.
  const std::byte* read(const std::byte* from) {
    head h{};
    const auto take = [&](byte_span to) { copy_bytes(to.data(), std::exchange(from, from + to.size()), to.size()); };
    take(bytes_of_one(h));
    pieces_.reset(h.pieces);
    list_.reset(h.listed);
    take(bytes_of(std::span{pieces_}));
    take(bytes_of(std::span{list_}));
    count_ = h.count;
    extent_ = h.extent;
    return from;
  }

  void pack(std::byte* packed, const std::byte* array) const {
    for (const piece& p : pieces_) {
      p.is_listed ? element_->pack(packed, array, positions(p))
                  : copy_bytes(packed, array + p.first * size(), p.count * size());
      packed += p.count * size();
    }
  }

  void unpack(std::byte* array, const std::byte* packed) const {
    for (const piece& p : pieces_) {
      p.is_listed ? element_->unpack(array, packed, positions(p))
                  : copy_bytes(array + p.first * size(), packed, p.count * size());
      packed += p.count * size();
    }
  }

  /// Combines each of its elements with the next packed one.
  void accumulate(std::byte* array, const std::byte* packed, const halo_operation& op) const {
    const callback_scope scope{{.mid_call = true}};
    for (const piece& p : pieces_) {
      if (p.is_listed) {
        op.listed(op.runs.state, array, packed, positions(p));
      } else {
        std::byte* const run = array + p.first * size();
        op.runs.function(op.runs.state, run, run, packed, p.count);
      }
      packed += p.count * size();
    }
  }

 private:
  struct piece {
    std::size_t first;  // an element of the array, or of the list
    std::size_t count;
    bool is_listed;
  };

  struct head {
    std::size_t pieces, listed, count;
    interval extent;
  };

  [[nodiscard]] std::size_t size() const { return element_->kind.size; }
  [[nodiscard]] position_list positions(const piece& p) const { return {list_.data() + p.first, p.count}; }

  const halo_element* element_;
  std::size_t count_ = 0;
  interval extent_;
  interval open_;  // the latest run, which may yet grow
  small_vector<piece> pieces_;
  small_vector<std::uint32_t> list_;
};

}  // namespace shmwin::detail
