#pragma once

// For programs whose cases each need a process, or a whole job, to themselves.
#include <source_location>
#include <stdexcept>
#include <string>

inline void require(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::logic_error{"line " + std::to_string(where.line()) + " does not hold"};
}

/// An entry in a map from names to cases.
#define JOB(name) {#name, name}
