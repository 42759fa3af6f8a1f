#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/observe/json.hpp>
#include <shmwin/detail/observe/rank_slots.hpp>
#include <shmwin/detail/observe/trace_file.hpp>
#include <shmwin/tracer.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this

namespace shmwin {

struct tracer::state {
  state(const std::string& path, bool resume) : file(path, resume) {}

  static constexpr std::size_t most_kept = 4096;

  struct record {
    event what;
    std::int64_t nanoseconds;
    std::size_t file;  // in the track's `files`
    std::uint32_t line;
    bool begins;
  };

  struct track {
    detail::spin_lock lock;
    detail::small_vector<record> records;
    std::string files;  // copies of their names, since a call's library may be unloaded before the trace is written
    bool named = false;
  };

  void add(const event& e, bool begins) {
    track& t = ranks[e.world_rank];
    const std::scoped_lock guard{t.lock};
    const std::int64_t time = detail::trace_file::now() - file.epoch();
    t.records.push_back({e, time > 0 ? time : 0, t.files.size(), e.site.line(), begins});
    if (begins) t.files.append(e.site.file_name()).push_back('\0');
    if (!begins && t.records.size() >= most_kept) write(e.world_rank, t);
  }

  [[gnu::cold]] void write(int rank, track& t) {
    using detail::text;
    if (t.records.empty()) return;
    const std::string start = text({",\n", R"({"pid":)", rank, R"(,"tid":)", rank, R"(,"name":")"});
    std::string json;
    if (!std::exchange(t.named, true))
      json = text({start, R"(process_name","ph":"M","args":{"name":"rank )", rank, R"("}})"});
    for (const auto& [e, time, name, line, begins] : t.records) {
      json += text({start, e.name(), R"(","ph":")", begins ? "B" : "E", R"(","ts":)", time / 1000, ".", time / 100 % 10,
                    time / 10 % 10, time % 10});
      if (begins) {
        json += text({R"(,"args":{"site":")", detail::json_escaped(&t.files[name]), ":", line, R"("}})"});
        continue;
      }
      json += text({R"(,"args":{"bytes":)", e.bytes});
      if (e.peer >= 0) json += text({R"(,"peer":)", e.peer});
      if (e.tag >= 0) json += text({R"(,"tag":)", e.tag});
      json += "}}";
    }
    t.records.reset(0);
    t.files.clear();
    file.add(std::move(json));
  }

  detail::trace_file file;
  detail::rank_slots<track> ranks;
};

SHMWIN_DECL tracer::tracer(const std::string& path, bool resume) : state_(std::make_unique<state>(path, resume)) {}
SHMWIN_DECL tracer::~tracer() { flush(); }
SHMWIN_DECL void tracer::begin(const event& e) { state_->add(e, true); }
SHMWIN_DECL void tracer::end(const event& e) { state_->add(e, false); }

SHMWIN_DECL void tracer::flush() {
  state_->ranks.for_each([&](int rank, state::track& t) {
    const std::scoped_lock guard{t.lock};
    state_->write(rank, t);
  });
}

}  // namespace shmwin
