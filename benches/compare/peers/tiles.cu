// One block's share of a matrix product, tiled with CuTe.
#include <cute/tensor.hpp>

template <int BM, int BN, int BK>
__global__ void __launch_bounds__(256) product(const float *a, const float *b, float *c) {
    using namespace cute;
    __shared__ float left[BM * BK], right[BN * BK];
    auto threads = make_layout(make_shape(Int<16>{}, Int<16>{}));
    auto own = [&](auto tile) { return local_partition(tile, threads, threadIdx.x); };

    auto shared_a = make_tensor(make_smem_ptr(left), make_shape(Int<BM>{}, Int<BK>{}));
    auto shared_b = make_tensor(make_smem_ptr(right), make_shape(Int<BN>{}, Int<BK>{}));
    copy(own(make_tensor(make_gmem_ptr(a), shared_a.layout())), own(shared_a));
    copy(own(make_tensor(make_gmem_ptr(b), shared_b.layout())), own(shared_b));
    __syncthreads();

    auto result = own(make_tensor(make_gmem_ptr(c), make_shape(Int<BM>{}, Int<BN>{})));
    auto sums = make_tensor_like(result);
    clear(sums);
    gemm(local_partition(shared_a, threads, threadIdx.x, Step<_1, X>{}),
         local_partition(shared_b, threads, threadIdx.x, Step<X, _1>{}), sums);
    copy(sums, result);
}
