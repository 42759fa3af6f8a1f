#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/host/network.hpp>

namespace shmwin::detail {

/// One send or receive of a collective between nodes. Its first message begins with a header, which has the hash of all
/// calls so far and the length. Short data follows in that message, and other data in a second one.
///
/// The first message is received into a whole frame, so any call's fits. Data counts as received only if the header is
/// the expected one, so no rank uses data of another call.
class framed_transfer {
 public:
  enum class state : std::uint8_t { pending, complete, mismatch };

  static framed_transfer make_send(int peer, byte_span data) { return {peer, data, nullptr, true}; }
  static framed_transfer make_receive(int peer, byte_span data) { return {peer, data, nullptr, false}; }

  /// Resizes `buffer` to what is sent. No later receive from `peer` may start before this one is complete.
  static framed_transfer make_resizing_receive(int peer, small_vector<std::byte>& buffer) {
    return {peer, {}, &buffer, false};
  }

  /// How many messages it starts at once.
  [[nodiscard]] std::size_t get_message_count() const { return buffer_ != nullptr || is_inline() ? 1 : 2; }

  [[nodiscard]] bool is_complete() const { return state_ == state::complete; }

  /// `self` and `other` are the places of the caller and of `peer`.
  void start(network& net, const place& self, const place& other, std::uint64_t chain) {
    frame_ = net.get_frames(self).acquire();
    const network::route path = get_route(self, other);
    if (is_send_) {
      store(frame_, header{chain, data_.size()});
      const std::size_t inline_size = is_inline() ? data_.size() : 0;
      copy_bytes(frame_ + sizeof(header), data_.data(), inline_size);
      frame_ticket_ = net.send(path, {frame_, sizeof(header) + inline_size});
    } else {
      frame_ticket_ = net.receive(path, {frame_, frame_pool::frame_size});
    }
    start_data(net, path);
  }

  /// Takes the arguments of `start`.
  state poll(network& net, const place& self, const place& other, std::uint64_t chain) {
    if (state_ != state::pending) return state_;
    if (frame_ != nullptr) {
      if (!net.finished(frame_ticket_)) return state_;
      if (!is_send_ && !read_frame(net, get_route(self, other), chain)) state_ = state::mismatch;
      net.get_frames(self).release(std::exchange(frame_, nullptr));
    }
    if (state_ == state::pending && (!has_data_ticket_ || net.finished(data_ticket_))) state_ = state::complete;
    return state_;
  }

  int peer;  ///< Its rank in the communicator.

 private:
  struct header {
    std::uint64_t chain;
    std::size_t length;
  };

  framed_transfer(int rank, byte_span data, small_vector<std::byte>* buffer, bool is_send)
      : peer(rank), is_send_(is_send), data_(data), buffer_(buffer) {}

  [[nodiscard]] bool is_inline() const { return sizeof(header) + data_.size() <= frame_pool::frame_size; }

  [[nodiscard]] network::route get_route(const place& self, const place& other) const {
    return {network::traffic::collectives, is_send_ ? self : other, is_send_ ? other : self};
  }

  void start_data(network& net, const network::route& path) {
    has_data_ticket_ = !is_inline();
    if (has_data_ticket_) data_ticket_ = is_send_ ? net.send(path, data_) : net.receive(path, data_);
  }

  /// False if the frame belongs to another call.
  bool read_frame(network& net, const network::route& path, std::uint64_t chain) {
    const auto sent = load<header>(frame_);
    if (sent.chain != chain || (buffer_ == nullptr && sent.length != data_.size())) return false;
    if (buffer_ != nullptr) {
      buffer_->reset(sent.length);
      data_ = *buffer_;
      start_data(net, path);
    }
    if (is_inline()) copy_bytes(data_.data(), frame_ + sizeof(header), data_.size());
    return true;
  }

  bool is_send_;
  bool has_data_ticket_ = false;
  state state_ = state::pending;
  byte_span data_;
  small_vector<std::byte>* buffer_;
  std::byte* frame_ = nullptr;  // null once its message is complete
  network::ticket frame_ticket_ = 0;
  network::ticket data_ticket_ = 0;
};

}  // namespace shmwin::detail
