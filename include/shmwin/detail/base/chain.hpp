#pragma once

namespace shmwin::detail {

/// A base class that lets an object be in one `chain` with the same tag.
template <class Tag>
struct link {
  link() = default;
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  ~link() = default;

  void unlink() {
    before->after = after;
    after->before = before;
    before = after = this;
  }

  link* before = this;
  link* after = this;
};

/// A list of objects that it does not own, and for which it allocates nothing.
template <class T, class Tag = T>
class chain {
 public:
  /// The object that it points to may be unlinked before it is incremented.
  struct iterator {
    T& operator*() const { return static_cast<T&>(*at); }
    void operator++() {
      at = next;
      next = at->after;
    }
    bool operator!=(const iterator& other) const { return at != other.at; }

    link<Tag>* at;
    link<Tag>* next;
  };

  [[nodiscard]] iterator begin() { return {ends_.after, ends_.after->after}; }
  [[nodiscard]] iterator end() { return {&ends_, nullptr}; }
  [[nodiscard]] T* front() { return ends_.after == &ends_ ? nullptr : static_cast<T*>(ends_.after); }

  void push_back(link<Tag>& item) {
    item.before = ends_.before;
    item.after = &ends_;
    ends_.before = ends_.before->after = &item;
  }

 private:
  link<Tag> ends_;
};

}  // namespace shmwin::detail
