#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include <shmwin/detail/base/text.hpp>

namespace bench {

struct arguments {
  std::string backend = "mpi";
  int threads = 1;  // ranks in each process, on hybrid
  std::string only;
  std::string csv;
  unsigned seed = 0;
  int root = 0;
  std::size_t longest = SIZE_MAX;  // bytes in a block of a collective or a message

  arguments(int argc, char** argv) {
    const std::span words{argv, static_cast<std::size_t>(argc)};
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string name = words[i];
      const auto value = [&]() -> std::string {
        if (++i == words.size()) throw std::runtime_error(name + " needs a value");
        return words[i];
      };
      const auto number = [&] {
        const std::string digits = value();
        if (digits.empty() || digits.size() > 9 || digits.find_first_not_of("0123456789") != std::string::npos) {
          throw std::runtime_error(std::string{name}.append(" needs a whole number, not ").append(digits));
        }
        return std::stoi(digits);
      };
      if (name == "--backend") {
        backend = value();
      } else if (name == "--threads") {
        threads = number();
      } else if (name == "--only") {
        only = value();
      } else if (name == "--csv") {
        csv = value();
      } else if (name == "--root") {
        root = number();
      } else if (name == "--longest") {
        longest = static_cast<std::size_t>(number());
      } else if (name == "--seed") {
        seed = static_cast<unsigned>(number());
      } else {
        throw std::runtime_error("unknown option " + name +
                                 "; the options are --backend threads|mpi|hybrid, "
                                 "--threads N, --only NAME[,NAME], --seed N, --root N, --longest BYTES and --csv FILE");
      }
    }
  }

  /// Whether `--only` names a call or its family.
  [[nodiscard]] bool selects(const std::string& family, const std::string& call) const {
    const auto lists = [&](const std::string& name) {
      return shmwin::detail::contains("," + only + ",", "," + name + ",");
    };
    return only.empty() || lists(family) || lists(call);
  }
};

}  // namespace bench
