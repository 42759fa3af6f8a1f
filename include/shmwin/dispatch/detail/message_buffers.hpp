#pragma once

#include <shmwin/buffer.hpp>
#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/entry/messages.hpp>

namespace shmwin::detail {

/// An array of another library may refuse to give its elements, and the error then names `call`.
template <class Buffer>
message_buffer erase_message_buffer(Buffer& buffer, const char* call, call_site site) try {
  return {bytes_of(span_of(buffer)), sizeof(element_t<Buffer>), get_shape(buffer)};
} catch (const error&) {
  rethrow_from(call, site);
}

}  // namespace shmwin::detail
