#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace bench {

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// One cell of the benchmark. Times are in microseconds.
struct row {
  std::string family;
  std::string call;
  std::size_t bytes = 0;
  std::string buffers;
  double ours = 0;
  double peer = 0;
  double limit = 0;  ///< What the hardware takes for the least that the call must do; 0 if not timed.

  [[nodiscard]] double ratio() const { return peer / ours; }
};

/// Prints rows as they come, and writes them to a CSV file if one is named.
class report {
 public:
  report(std::string backend, const std::string& csv_path) : backend_(std::move(backend)) {
    if (csv_path.empty()) return;
    csv_.open(csv_path, std::ios::app);
    if (!csv_) throw std::runtime_error("cannot write " + csv_path);
    if (csv_.tellp() == 0) csv_ << "backend,family,call,bytes,buffers,shmwin_us,peer_us,ratio,limit_us\n";
  }

  void add(const row& r) {
    if (!std::exchange(has_heading_, true)) {
      std::printf("%-38s %10s %-8s %12s %12s %8s %12s\n", "call", "bytes", "buffers", "shmwin us", "peer us", "ratio",
                  "limit us");
    }
    std::printf("%-38s %10zu %-8s %12.3f %12.3f %8.2f", r.call.c_str(), r.bytes, r.buffers.c_str(), r.ours, r.peer,
                r.ratio());
    r.limit != 0 ? std::printf(" %12.3f\n", r.limit) : std::printf("\n");
    std::fflush(stdout);
    csv_ << backend_ << ',' << r.family << ',' << r.call << ',' << r.bytes << ',' << r.buffers << ',' << r.ours << ','
         << r.peer << ',' << r.ratio() << ',' << r.limit << '\n'
         << std::flush;
  }

 private:
  std::string backend_;
  std::ofstream csv_;
  bool has_heading_ = false;
};

}  // namespace bench
