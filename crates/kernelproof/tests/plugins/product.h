// The right product, for plugins whose subject is something else.
#include <kernelproof.h>

// `data` holds where the three tensors really are. The last `dropped` terms of each sum are left out.
static void multiply(const kp_tensor *const *tensors, float *const *data, int64_t dropped) {
    const kp_tensor *a = tensors[0], *b = tensors[1], *out = tensors[2];
    for (int64_t i = 0; i < out->shape[0]; i++) {
        for (int64_t j = 0; j < out->shape[1]; j++) {
            float sum = 0;
            for (int64_t k = 0; k < a->shape[1] - dropped; k++) {
                sum += data[0][i * a->strides[0] + k * a->strides[1]] * data[1][k * b->strides[0] + j * b->strides[1]];
            }
            data[2][i * out->strides[0] + j * out->strides[1]] = sum;
        }
    }
}

static kp_status right(const kp_call *call) {
    float *const data[] = {call->tensors[0]->data, call->tensors[1]->data, call->tensors[2]->data};
    multiply(call->tensors, data, 0);
    return KP_OK;
}
