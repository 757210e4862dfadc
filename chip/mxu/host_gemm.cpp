#include "chip/mxu/host_gemm.h"

#include <oneapi/dnnl/dnnl.hpp>

#include <array>
#include <atomic>
#include <ctime>

#include "base/errors.h"
#include "chip/host_buffer.h"
#include "chip/host_cpu.h"

// Declared here because <omp.h> belongs to one compiler, and this is all that we need of it.
extern "C" void omp_set_num_threads(int threads);

namespace podemu {
namespace {

std::atomic<bool> timer_runs = false;
std::atomic<int64_t> timed_nanoseconds = 0;

int64_t thread_cpu_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

const dnnl::engine& engine() {
  static const dnnl::engine instance(dnnl::engine::kind::cpu, 0);
  return instance;
}

dnnl::memory::desc describe(int64_t rows, int64_t columns, DType type, MatrixStrides strides) {
  using Type = dnnl::memory::data_type;
  return {{rows, columns},
          type == DType::BF16 ? Type::bf16 : Type::f32,
          dnnl::memory::dims{strides.row, strides.column}};
}

}  // namespace

struct HostGemm::Primitive {
  dnnl::matmul matmul;
  std::array<dnnl::memory::desc, 4> arguments;
};

HostGemm::HostGemm(const GemmShape& shape) {
  omp_set_num_threads(1);
  const auto left = describe(shape.m, shape.k, shape.type, shape.left);
  const auto right = describe(shape.k, shape.n, shape.type, shape.right);
  const auto result = describe(shape.m, shape.n, DType::F32, shape.result);
  // With scratch space of its own, a primitive could not run on two threads at once.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc plan(engine(), left, right, result, attributes);
#else
  const dnnl::matmul::primitive_desc plan({left, right, result}, attributes, engine());
#endif
  primitive_ = std::make_shared<Primitive>(
      Primitive{dnnl::matmul(plan), {left, right, result, plan.scratchpad_desc()}});
}

void HostGemm::operator()(const std::byte* left, const std::byte* right, std::byte* result) const {
  thread_local const dnnl::stream stream(engine());
  thread_local HostBuffer scratch;
  omp_set_num_threads(1);
  const FlushSubnormals flush;

  const auto& descriptions = primitive_->arguments;
  const auto scratch_size = static_cast<int64_t>(descriptions[3].get_size());
  // Making these takes as long as a small product, and a batch has thousands of those in a row.
  thread_local std::array<dnnl::memory, 4> memory;
  thread_local std::shared_ptr<const Primitive> described;
  const std::array<std::byte*, 4> data{const_cast<std::byte*>(left), const_cast<std::byte*>(right),
                                       result, scratch.at_least({scratch_size})};
  for (size_t i = 0; i < memory.size(); ++i) {
    if (described == primitive_) {
      memory[i].set_data_handle(data[i]);
    } else {
      memory[i] = dnnl::memory(descriptions[i], engine(), data[i]);
    }
  }
  if (described != primitive_) described = primitive_;
  const std::array<dnnl_exec_arg_t, 4> arguments{{{DNNL_ARG_SRC, memory[0].get()},
                                                  {DNNL_ARG_WEIGHTS, memory[1].get()},
                                                  {DNNL_ARG_DST, memory[2].get()},
                                                  {DNNL_ARG_SCRATCHPAD, memory[3].get()}}};

  const bool timed = timer_runs.load(std::memory_order_relaxed);
  const int64_t started = timed ? thread_cpu_nanoseconds() : 0;
  check(dnnl_primitive_execute(primitive_->matmul.get(), stream.get(), arguments.size(),
                               arguments.data()) == dnnl_success,
        "oneDNN runs a product that it planned");
  if (timed) timed_nanoseconds += thread_cpu_nanoseconds() - started;
}

void start_gemm_timer() { timer_runs = true; }

double gemm_cpu_seconds() { return static_cast<double>(timed_nanoseconds) / 1e9; }

}  // namespace podemu
