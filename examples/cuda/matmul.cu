// A tiled matrix product as a kernelproof plugin: out = a @ b, for matrices with any strides.
// The operands are in guarded GPU memory, and the kernel must run on the call's stream.
#include <cuda_runtime.h>
#include <kernelproof.h>

constexpr int TILE = 16;

struct Matrix {
    float *data;
    int64_t rows, cols, row_stride, col_stride;

    explicit Matrix(const kp_tensor *t)
        : data((float *)t->data), rows(t->shape[0]), cols(t->shape[1]), row_stride(t->strides[0]),
          col_stride(t->strides[1]) {}
    __device__ bool has(int64_t i, int64_t j) const { return i < rows && j < cols; }
    __device__ float &at(int64_t i, int64_t j) const { return data[i * row_stride + j * col_stride]; }
};

__global__ void multiply(Matrix a, Matrix b, Matrix out, int64_t tiles_across) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int64_t i = blockIdx.x / tiles_across * TILE + y, j = blockIdx.x % tiles_across * TILE + x;
    float sum = 0;
    for (int64_t k = 0; k < a.cols; k += TILE) {
        a_tile[y][x] = a.has(i, k + x) ? a.at(i, k + x) : 0;
        b_tile[y][x] = b.has(k + y, j) ? b.at(k + y, j) : 0;
        __syncthreads();
        for (int step = 0; step < TILE; step++) sum += a_tile[y][step] * b_tile[step][x];
        __syncthreads();
    }
    if (out.has(i, j)) out.at(i, j) = sum;
}

static cudaError_t status;

static kp_status matmul(const kp_call *call) {
    const Matrix a(call->tensors[0]), b(call->tensors[1]), out(call->tensors[2]);
    const int64_t down = (out.rows + TILE - 1) / TILE, across = (out.cols + TILE - 1) / TILE;
    if (down * across == 0) return KP_OK;
    multiply<<<down * across, dim3(TILE, TILE), 0, (cudaStream_t)call->stream>>>(a, b, out, across);
    return status = cudaGetLastError();
}

static const char *last_error() { return cudaGetErrorString(status); }

// The sweeps are fitted to the limits. Add your kernel's own, such as "k % 16 == 0".
static const kp_kernel kernels[] = {
    KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = matmul, .limits = "batch == none, vector == none"),
};
KP_PLUGIN(kernels, .name = "cuda_matmul", .version = "0.1.0", .memory = KP_MEMORY_CUDA, .last_error = last_error)
