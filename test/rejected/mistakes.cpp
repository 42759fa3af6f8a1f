// Programs that must not compile. With no macro defined this file does, which shows that each mistake is the cause.
#include <list>
#include <string>
#include <vector>

#include <shmwin/shmwin.hpp>

namespace sw = shmwin;
using threads = sw::backend::thread;

void mistake([[maybe_unused]] sw::comm<threads>& world) {
  const sw::window<int, threads> fixed;
  const sw::window<int, threads, sw::growth::geometric> geometric;
  const std::vector<double> data;
#ifdef append_to_fixed
  sw::window<int, threads>{}.append(1);
#elifdef resize_fixed
  sw::window<int, threads>{}.resize(1);
#elifdef push_to_geometric
  sw::window<int, threads, sw::growth::geometric>{}.push(0, 1);
#elifdef all_of_growable
  auto all = geometric.all();
#elifdef stable_without_maximum
  sw::window<int, threads, sw::growth::stable> w{world, 0};
#elifdef window_of_strings
  sw::window<std::string, threads> w;
#elifdef window_of_pointers
  sw::window<int*, threads> w;
#elifdef not_a_policy
  sw::window<int, threads, int> w;
#elifdef write_to_const_window
  fixed.local()[0] = 1;
#elifdef pointer_as_buffer
  auto sum = sw::allreduce(world, data.data(), sw::op::sum);
#elifdef list_as_buffer
  auto sum = sw::allreduce(world, std::list<int>{}, sw::op::sum);
#elifdef buffer_of_views
  auto all = sw::allgather(world, std::vector<std::string_view>{});
#elifdef made_of_spans
  auto w = sw::make_window<std::span<int>>(world, 0);
#elifdef const_output
  sw::broadcast(world, data, 0);
#elifdef temporary_output
  sw::broadcast(world, std::vector<int>{}, 0);
#elifdef made_of_strings
  sw::run(threads{2}, [](auto& c) { auto w = sw::make_window<std::string>(c, 0); });
#elifdef mpi_style_arguments
  sw::run(threads{2}, [&](auto& c) { sw::allreduce(c, data.data(), data.data(), 3, sw::op::sum); });
#elifdef comm_by_value
  sw::run(threads{2}, [](auto) {});
#elifdef mpi_without_its_header
  sw::run(sw::backend::mpi{}, [](auto&) {});
#elifdef operation_without_operator
  auto sum = sw::allreduce(world, data, sw::op::bit_and);
#elifdef table_of_pointers
  auto names = sw::replicate(world, std::vector<const char*>{}, 0);
#elifdef fill_of_strings
  auto names = sw::replicate<std::string>(world, [](auto&) {}, 0);
#elifdef span_to_resize
  sw::broadcastv(world, std::span<int>{}, 0);
#endif
}
