// Which types are elements, and how ranks tell them apart.
#include <atomic>
#include <coroutine>
#include <functional>
#include <optional>
#include <string_view>
#include <system_error>
#include <typeindex>
#include <utility>

#include "harness.hpp"

namespace {

template <class T>
constexpr bool is_element = sw::buffer<std::vector<T>> || sw::buffer<std::array<T, 2>> || sw::shareable<T>;

static_assert(!is_element<int*> && !is_element<const char*> && !is_element<void (*)()>);
static_assert(!is_element<std::string_view> && !is_element<std::span<int>> && !is_element<std::span<int, 3>>);
static_assert(!is_element<std::array<int*, 2>> && !is_element<std::optional<std::string_view>>);
static_assert(!is_element<std::reference_wrapper<int>> && !is_element<std::vector<int>::iterator>);
static_assert(!is_element<sw::parcel<int>> && !sw::buffer<std::optional<int*>>);
static_assert(is_element<std::array<int, 2>> && is_element<std::optional<double>> && sw::buffer<std::string_view>);

struct array_handle {
  [[nodiscard]] double* data() const { return first; }
  double* first;
};

struct inline_array {
  [[nodiscard]] const double* data() const { return values.data(); }
  std::array<double, 3> values;
};

static_assert(!is_element<array_handle> && !sw::buffer<array_handle> && is_element<inline_array>);
static_assert(!is_element<std::coroutine_handle<>> && !is_element<std::error_code> && !is_element<std::type_index>);
static_assert(!is_element<std::source_location> && !sw::shareable<std::atomic_ref<int>> &&
              !sw::shareable<std::atomic<int*>>);

template <class Width>
constexpr bool is_width = requires(const comm& world, Width width) { sw::grid<1>{world, {8}, {width}}; };

static_assert(is_width<int> && is_width<std::size_t> && !is_width<bool>);

}  // namespace

TEST_CASE("a parcel owns a temporary container, and refers to a named one") {
  const std::vector named{1, 2};
  std::vector<sw::parcel<int>> parcels{{0, named}, {0, {named.data(), 1}}, {0, {{7, 8, 9}}}};
  parcels.push_back(sw::parcel{0, std::vector(100, 5)});
  parcels.push_back({0, std::array{3, 4}});
  const std::vector reuses_freed_memory(100, -1);
  CHECK((parcels[0].data.data() == named.data() && parcels[1].data.data() == named.data()));
  CHECK(std::ranges::equal(parcels[2].data, std::array{7, 8, 9}));
  CHECK(std::ranges::equal(parcels[3].data, std::vector(100, 5)));
  CHECK(std::ranges::equal(parcels[4].data, std::array{3, 4}));
  CHECK(parcels[3].data.data() != reuses_freed_memory.data());
}

TEST_CASE("a type has one hash, however a compiler spells it") {
  const auto hash = [](std::string_view name) { return sw::detail::name_hasher{name}.list(); };
  const std::vector<std::pair<const char*, const char*>> spellings{
      {"long unsigned int", "unsigned long"},
      {"long long int", "long long"},
      {"short int", "short"},
      {"int", "int"},
      {"unsigned int", "unsigned int"},
      {"{anonymous}::cell", "(anonymous namespace)::cell"},
      {"main()::particle", "particle"},
      {"std::array<long int, 3>", "std::array<long, 3UL>"},
      {"std::array<long int, 4>", "std::array<long, 4>"},
      {"std::pair<int, float>", "std::__1::pair<int, float>"},
      {"std::pair<float, int>", "std::__1::pair<float, int>"}};
  for (const auto& [gcc, clang] : spellings) {
    for (const auto& other : spellings) CHECK((hash(clang) == hash(other.first)) == (other.first == gcc));
  }
}
