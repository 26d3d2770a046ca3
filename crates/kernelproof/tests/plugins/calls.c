// A plugin whose kernels report what they are given, decline cases, or fail as FAULT says.
#include <stdio.h>

#include "product.h"

static const char *error;
static const char *last_error(void) { return error; }

static kp_status fail(kp_status status, const char *why) {
    error = why;
    return status;
}

static int has_fault(const char *name) { return getenv("FAULT") && strcmp(getenv("FAULT"), name) == 0; }

static kp_status matmul(const kp_call *call) {
    float *const data[] = {call->tensors[0]->data, call->tensors[1]->data, call->tensors[2]->data};
    const int64_t m = kp_integer(call, "m"), n = kp_integer(call, "n"), k = kp_integer(call, "k");
    if (has_fault("status") && k > 2) return fail(-1, "the workspace is too small");
    if (has_fault("silent")) return fail(7, NULL);
    if (has_fault("declines")) return fail(KP_UNSUPPORTED, "not today");
    if (has_fault("misspelt")) kp_integer(call, "kk");
    if (has_fault("logs")) kp_log(call, call->case_text);
    multiply(call->tensors, data, has_fault("tail") && k > 8);
    if (has_fault("overrun") && m > 1) data[2][m * n] = 1;
    return KP_OK;
}

static kp_status only_short(const kp_call *call) {
    return kp_integer(call, "k") <= 100 ? KP_OK : fail(KP_UNSUPPORTED, "k is too long");
}

static kp_status only_one_row(const kp_call *call) {
    return kp_integer(call, "m") == 1 ? KP_OK : fail(KP_UNSUPPORTED, "no kernel is tuned for it");
}

static kp_status fallback(const kp_call *call) {
    kp_log(call, "the fallback ran");
    return right(call);
}

static kp_status describe(const kp_call *call) {
    printf("%s on memory %zu with %zu tensors\n", call->op, call->memory, call->tensor_count);
    for (size_t i = 0; i < call->tensor_count; i++) {
        const kp_tensor *t = call->tensors[i];
        printf("%s %s %zu", t->name, t->dtype, t->element_bytes);
        for (size_t axis = 0; axis < t->rank; axis++) printf(" %ld/%ld", (long)t->shape[axis], (long)t->strides[axis]);
        printf("\n");
    }
    for (size_t i = 0; i < call->param_count; i++) {
        const kp_param *p = call->params[i];
        printf("%s=%s %ld %g %g", p->name, p->text, (long)p->integer, p->real, p->imaginary);
        for (size_t axis = 0; axis < p->rank; axis++) printf(" %ld", (long)p->shape[axis]);
        printf("\n");
    }
    return KP_UNSUPPORTED;
}

// Keeps 11 bits of each result.
static kp_status narrow(const kp_call *call) {
    right(call);
    uint32_t *out = call->tensors[2]->data;
    for (int64_t i = 0; i < kp_integer(call, "m") * kp_integer(call, "n"); i++) out[i] = (out[i] + 0x1000) & ~0x1FFFu;
    return KP_OK;
}

static const kp_kernel kernels[] = {
#if defined(CONTRACT)
    KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = narrow, .contract = CONTRACT, .contiguous = 1,
              .limits = "batch == none, m <= 5, n <= 5, k % 16 == 0, k >= 16, k <= 32"),
#else
    KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = matmul, .supports = only_short),
    KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = fallback, .supports = only_one_row),
    KP_KERNEL(.op = "matmul", .dtypes = "f16, bf16", .run = describe, .params = "out"),
    KP_KERNEL(.op = "gemm", .dtypes = "c64", .run = describe, .params = "alpha, transa"),
#endif
};
KP_PLUGIN(kernels, .name = "calls", .version = "1", .last_error = last_error)
