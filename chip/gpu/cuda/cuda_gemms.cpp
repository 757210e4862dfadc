// cuBLASLt thinks in columns. Our result's lines are its columns, so its A is our right operand.

#include "chip/gpu/cuda/cuda_gemms.h"

#include "base/errors.h"

namespace podemu {
namespace {

constexpr const char* kPlanning = "plan a product";

using MatrixLayout = CudaHandle<cublasLtMatrixLayout_t>;

template <class Handle, class Attribute, class Value>
void set(cublasStatus_t (*setter)(Handle, Attribute, const void*, size_t),
         const CudaHandle<Handle>& handle, Attribute attribute, Value value) {
  require(setter(handle.get(), attribute, &value, sizeof value), kPlanning);
}

template <class Handle>
CudaHandle<Handle> create(auto creator, cublasStatus_t (*destroyer)(Handle), auto... arguments) {
  Handle handle = nullptr;
  require(creator(&handle, arguments...), kPlanning);
  return {handle, destroyer};
}

// Without `matrices`, as a panel would hold them.
MatrixLayout describe(DType type, int64_t batch, int64_t lines, int64_t length,
                      const GpuMatrices* matrices) {
  const GpuMatrices given =
      matrices != nullptr ? *matrices : GpuMatrices::packed({}, lines, length);
  MatrixLayout layout =
      create(cuda().cublasLtMatrixLayoutCreate, cuda().cublasLtMatrixLayoutDestroy,
             type == DType::BF16 ? CUDA_R_16BF : CUDA_R_32F, length, lines, given.pitch);
  if (batch == 1) return layout;
  const auto setter = cuda().cublasLtMatrixLayoutSetAttribute;
  set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(batch));
  set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, given.batch_stride);
  return layout;
}

struct MatrixLayouts {
  explicit MatrixLayouts(const GpuGemm& gemm, const GpuMatrices* left = nullptr,
                         const GpuMatrices* right = nullptr, const GpuMatrices* result = nullptr)
      : a(operand(gemm, gemm.n, gemm.right_runs_along_k, right)),
        b(operand(gemm, gemm.m, gemm.left_runs_along_k, left)),
        c(describe(gemm.result, gemm.batch, gemm.m, gemm.n, result)) {}

  static MatrixLayout operand(const GpuGemm& gemm, int64_t free, bool runs_along_k,
                              const GpuMatrices* matrices) {
    return runs_along_k ? describe(gemm.operands, gemm.batch, free, gemm.k, matrices)
                        : describe(gemm.operands, gemm.batch, gemm.k, free, matrices);
  }

  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout c;
};

}  // namespace

CudaGemms::CudaGemms(CUstream stream, std::byte* workspace)
    : stream_(stream),
      workspace_(workspace),
      library_(create(cuda().cublasLtCreate, cuda().cublasLtDestroy)) {}

// The algorithm is chosen for the shape alone, and never by timing, so that runs repeat.
CudaGemms::Plan CudaGemms::plan(const GpuGemm& gemm) const {
  const CudaApi& api = cuda();
  // Otherwise a variable in the environment could have f32 products rounded to TF32.
  const cublasComputeType_t sums =
      gemm.operands == DType::F32 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
  auto operation =
      create(api.cublasLtMatmulDescCreate, api.cublasLtMatmulDescDestroy, sums, CUDA_R_32F);
  set(api.cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSA,
      gemm.right_runs_along_k ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(api.cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSB,
      gemm.left_runs_along_k ? CUBLAS_OP_N : CUBLAS_OP_T);

  const auto wishes =
      create(api.cublasLtMatmulPreferenceCreate, api.cublasLtMatmulPreferenceDestroy);
  const auto wish = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    set(api.cublasLtMatmulPreferenceSetAttribute, wishes, attribute, value);
  };
  wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspace.count);
  // The other ways to split k would round partial sums to a bf16 result's type.
  wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
       uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto matrix :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    wish(matrix, static_cast<uint32_t>(kGpuLineAlignment * width(DType::BF16)));

  const MatrixLayouts layouts(gemm);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  require(api.cublasLtMatmulAlgoGetHeuristic(library_.get(), operation.get(), layouts.a.get(),
                                             layouts.b.get(), layouts.c.get(), layouts.c.get(),
                                             wishes.get(), 1, &best, &found),
          kPlanning);
  if (found == 0) {
    throw JobFailure("cuBLASLt has no kernel for {} products of {} x {} x {}; use --mxu cpu",
                     gemm.batch, gemm.m, gemm.k, gemm.n);
  }
  return {std::move(operation), best.algo};
}

void CudaGemms::multiply(const GpuGemm& gemm, const GpuMatrices& left, const GpuMatrices& right,
                         const GpuMatrices& result) {
  const std::scoped_lock lock(mutex_);  // A product may be several kernels, over one workspace.
  auto known = plans_.find(gemm);
  if (known == plans_.end()) known = plans_.emplace(gemm, plan(gemm)).first;
  const MatrixLayouts layouts(gemm, &left, &right, &result);
  const float one = 1;
  const float zero = 0;
  require(cuda().cublasLtMatmul(library_.get(), known->second.operation.get(), &one, right.data,
                                layouts.a.get(), left.data, layouts.b.get(), &zero, result.data,
                                layouts.c.get(), result.data, layouts.c.get(),
                                &known->second.algorithm, workspace_, kWorkspace.count, stream_),
          "run a product");
}

}  // namespace podemu
