#pragma once

#include <cstddef>
#include <vector>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/request_core.hpp>
#include <shmwin/operation.hpp>

namespace shmwin::detail {

/// Ends the request's operation, which it must have. If that throws its error, the request is empty.
SHMWIN_DECL void wait(request_core& request, call_site site);

SHMWIN_DECL bool test(request_core& request, call_site site);
SHMWIN_DECL bool cancel(request_core& request, call_site site);

SHMWIN_DECL void wait_all(request_list requests, call_site site);

/// Waits for at least one, and reports at most `most`. `name` is that of the program's call.
SHMWIN_DECL std::vector<std::size_t> wait_some(request_list requests, std::size_t most, const char* name,
                                               call_site site);

SHMWIN_DECL std::vector<std::size_t> test_some(request_list requests, call_site site);

}  // namespace shmwin::detail

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/entry/requests.ipp>
#endif
