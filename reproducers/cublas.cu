// cuBLAS findings, with nothing of kernelproof's.
//     nvcc cublas.cu -lcublas -lcublasLt && ./a.out

#include <cstdio>
#include <vector>

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

template <class T> T *on_device(const std::vector<float> &values) {
    std::vector<T> converted(values.begin(), values.end());
    T *address;
    cudaMalloc(&address, converted.size() * sizeof(T));
    cudaMemcpy(address, converted.data(), converted.size() * sizeof(T), cudaMemcpyHostToDevice);
    return address;
}

template <class T> float first_of(const T *address) {
    T value;
    cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
    return float(value);
}

// With alpha = 0, A and B must go unread, wherever alpha is.
void unread_factors(cublasHandle_t handle) {
    float *a = on_device<float>({NAN}), *b = on_device<float>({NAN, NAN}), *c = on_device<float>({1, 1}), zero = 0;
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 2, 1, &zero, a, 1, b, 1, &zero, c, 1);
    printf("alpha = 0 on the host:   %g, must be 0\n", first_of(c));
    float *device_zero = on_device<float>({0});
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 2, 1, device_zero, a, 1, b, 1, device_zero, c, 1);
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
    printf("alpha = 0 on the device: %g, must be 0\n", first_of(c));
}

// In bf16 it happens with alpha on the host too, on some shapes.
void unread_factors_bf16(cublasHandle_t handle) {
    auto filled = [](int count, float value) { return on_device<__nv_bfloat16>(std::vector<float>(count, value)); };
    __nv_bfloat16 *c = filled(6 * 12, 1);
    float zero = 0, minus_one = -1;
    cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_T, 6, 12, 4, &zero, filled(6 * 4, NAN), CUDA_R_16BF, 6, filled(12 * 4, NAN),
                 CUDA_R_16BF, 12, &minus_one, c, CUDA_R_16BF, 6, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    printf("bf16, alpha = 0 on the host: %g, must be -1\n", first_of(c));
}

// The product is 2049 and C is 1. Rounded once that is 2050; with the product rounded first, 2048.
void rounded_twice_f16(cublasHandle_t handle, int n) {
    std::vector<float> a(8 * 16), b(16 * n);
    a[0] = 2048, a[8] = 1, b[0] = b[1] = 1;
    __half *c = on_device<__half>(std::vector<float>(8 * n, 1));
    float one = 1;
    cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, n, 16, &one, on_device<__half>(a), CUDA_R_16F, 8, on_device<__half>(b),
                 CUDA_R_16F, 16, &one, c, CUDA_R_16F, 8, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    printf("f16, n = %d: %g, must be 2050\n", n, first_of(c));
}

// Likewise in bf16: 257 + 1 is 258, and 256 if the product is rounded first.
void rounded_twice_e4m3(int n) {
    std::vector<float> a(32 * 8), b(32 * n);
    a[0] = 256, a[1] = 1, b[0] = b[1] = 1;
    __nv_bfloat16 *c = on_device<__nv_bfloat16>(std::vector<float>(8 * n, 1));
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a_layout, b_layout, c_layout;
    cublasOperation_t transposed = CUBLAS_OP_T;
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed);
    cublasLtMatrixLayoutCreate(&a_layout, CUDA_R_8F_E4M3, 32, 8, 32);
    cublasLtMatrixLayoutCreate(&b_layout, CUDA_R_8F_E4M3, 32, n, 32);
    cublasLtMatrixLayoutCreate(&c_layout, CUDA_R_16BF, 8, n, 8);
    float one = 1;
    void *workspace;
    cudaMalloc(&workspace, 32 << 20);
    int status = cublasLtMatmul(handle, product, &one, on_device<__nv_fp8_e4m3>(a), a_layout, on_device<__nv_fp8_e4m3>(b), b_layout,
                                &one, c, c_layout, c, c_layout, nullptr, workspace, 32 << 20, 0);
    printf("e4m3, n = %d: %g, must be 258 (status %d)\n", n, first_of(c), status);
}

int main() {
    cublasHandle_t handle;
    cublasCreate(&handle);
    unread_factors(handle);
    unread_factors_bf16(handle);
    for (int n : {1, 16}) rounded_twice_f16(handle, n);
    for (int n : {2, 64}) rounded_twice_e4m3(n);
}
