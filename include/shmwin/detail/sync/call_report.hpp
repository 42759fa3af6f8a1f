#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/sync/call.hpp>

namespace shmwin::detail {

/// A call with its names spelt out, so that another process can read it.
struct call_report : arguments {
  call_report() = default;
  call_report(const arguments& given, const char* type, const char* op, const char* path, std::uint32_t at)
      : arguments(given), line(at) {
    store_text(element, type);
    store_text(reduction, op);
    store_text(file, base_name(path));
  }
  explicit call_report(const call& c)
      : call_report(c, c.element->name.data(), c.reduction->name.data(), c.site.file_name(), c.site.line()) {}

  /// "allreduce(double x 4, sum) at heat.cpp:52"
  [[nodiscard, gnu::cold]] std::string describe() const {
    if (kind == operation::leave) return text({"nothing more, and left the run at ", file.data(), ":", line});
    std::string list;
    const auto add = [&](fragments argument) { list += text({list.empty() ? "(" : ", ", text(argument)}); };
    if (refused) add({"bad arguments"});
    if (window != 0) add({"window ", window});
    if (element[0] != '\0') add({element.data(), length == any_length ? std::string{} : text({" x ", length})});
    if (reduction[0] != '\0') add({reduction.data()});
    if (permuted) add({"not row-major"});
    if (root != everyone) add({"root ", root});
    return text({nonblocking ? "i" : "", name_of(kind), list, list.empty() ? "" : ")", on_node ? " on node()" : "",
                 nested ? " inside an observer or a fill" : "", " at ", file.data(), ":", line});
  }

  [[nodiscard, gnu::cold]] const char* difference_from(const call_report& other) const {
    if (kind != other.kind || refused != other.refused || nested != other.nested) return "call";
    if (nonblocking != other.nonblocking) return "form, blocking or not";
    if (on_node != other.on_node) return "communicator";
    if (window != other.window) return "window";
    if (kind == operation::replicate && reduction != other.reduction) return "form";
    if (root != other.root) return "root";
    if (permuted != other.permuted) return "layout";
    if (kind == operation::make_halo && element == other.element) return "grid";
    if (length != other.length) return "length";
    if (reduction != other.reduction) return kind == operation::alltoallv ? "form" : "operation";
    if (element != other.element) return "element type";  // late, since compilers spell one type differently
    if (kind == operation::allreduce_nodes || kind == operation::broadcast_nodes) return "window";
    if (kind == operation::exclusive_scan) return "initial value";
    return permuted ? "layout" : "element type";
  }

  std::array<char, 56> element{};
  std::array<char, 56> reduction{};
  std::array<char, 60> file{};
  std::uint32_t line = 0;
};

[[gnu::cold]] inline std::string describe_mismatch(std::uint64_t number, int rank, const call_report& mine, int peer,
                                                   const call_report& theirs) {
  const std::string a = text({"rank ", rank, " called ", mine.describe()});
  const std::string b = text({"rank ", peer, " called ", theirs.describe()});
  return text({"collective ", number, " differs in its ", mine.difference_from(theirs), ": ", rank < peer ? a : b, ", ",
               rank < peer ? b : a});
}

}  // namespace shmwin::detail
