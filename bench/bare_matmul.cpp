// The peer of `podemu run matmul`: one oneDNN call on all cores, with bf16 operands and an f32
// result in plain layouts. Prints the median seconds of a call.

#include <fmt/format.h>
#include <sys/mman.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <chrono>
#include <random>
#include <string>
#include <vector>

namespace {

using Memory = dnnl::memory;

// Like podemu's own buffers, these are on huge pages and hold random values.
Memory matrix(const dnnl::engine& engine, int64_t rows, int64_t columns, Memory::data_type type) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const Memory::desc description({rows, columns}, type, Memory::format_tag::ab);
  const size_t size = (description.get_size() / kHugePage + 1) * kHugePage;
  auto* data = static_cast<uint16_t*>(std::aligned_alloc(kHugePage, size));
  madvise(data, size, MADV_HUGEPAGE);
  std::minstd_rand random(rows + columns);
  std::generate_n(data, size / 2, [&] { return 0x3f00 | (random() & 0x80ff); });
  return {description, engine, data};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: bare_matmul M K N CALLS");
  const int64_t m = std::stoll(argv[1]);
  const int64_t k = std::stoll(argv[2]);
  const int64_t n = std::stoll(argv[3]);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const bool has_bf16 = (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) ==
                        dnnl_cpu_isa_avx512_core_bf16;
  const auto type = has_bf16 ? Memory::data_type::bf16 : Memory::data_type::f32;
  const Memory left = matrix(engine, m, k, type);
  const Memory right = matrix(engine, k, n, type);
  const Memory result = matrix(engine, m, n, Memory::data_type::f32);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul product({engine, left.get_desc(), right.get_desc(), result.get_desc()});
#else
  const dnnl::matmul product({{left.get_desc(), right.get_desc(), result.get_desc()}, engine});
#endif
  const std::unordered_map<int, Memory> arguments{
      {DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}};

  std::vector<double> seconds(std::max(1, std::stoi(argv[4])));
  for (double& taken : seconds) {
    const auto started = std::chrono::steady_clock::now();
    product.execute(stream, arguments);
    stream.wait();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  }
  std::ranges::sort(seconds);
  fmt::print("{}\n", seconds[seconds.size() / 2]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
