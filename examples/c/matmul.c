// A matrix product as a kernelproof plugin: out = a @ b, for matrices with any strides.
#include <kernelproof.h>

static kp_status matmul(const kp_call *call) {
    const kp_tensor *a = call->tensors[0], *b = call->tensors[1], *out = call->tensors[2];
    for (int64_t i = 0; i < out->shape[0]; i++) {
        for (int64_t j = 0; j < out->shape[1]; j++) {
            float sum = 0;
            for (int64_t k = 0; k < a->shape[1]; k++) {
                sum += KP_AT(float, a, i, k) * KP_AT(float, b, k, j);
            }
            KP_AT(float, out, i, j) = sum;
        }
    }
    return KP_OK;
}

// The sweeps are fitted to the limits. Add your kernel's own, such as "k % 16 == 0".
static const kp_kernel kernels[] = {
    KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = matmul, .limits = "batch == none, vector == none"),
};
KP_PLUGIN(kernels, .name = "c_matmul", .version = "0.1.0")
