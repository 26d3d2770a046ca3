// The C route of routes.py: a plugin that calls cblas_sgemm.
#include <kernelproof.h>

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc);

static int transpose(const kp_call *call, const char *name) {
    const char choice = kp_parameter(call, name)->text[0];
    return choice == 'n' ? 111 : choice == 't' ? 112 : 113;
}

static kp_status gemm(const kp_call *call) {
    cblas_sgemm(kp_is(call, "layout", "row") ? 101 : 102, transpose(call, "transa"), transpose(call, "transb"),
                kp_integer(call, "m"), kp_integer(call, "n"), kp_integer(call, "k"), kp_real(call, "alpha"),
                call->tensors[0]->data, kp_integer(call, "lda"), call->tensors[1]->data, kp_integer(call, "ldb"),
                kp_real(call, "beta"), call->tensors[2]->data, kp_integer(call, "ldc"));
    return KP_OK;
}

static const kp_kernel kernels[] = {
    KP_KERNEL(.op = "gemm", .dtypes = "f32", .run = gemm, .params = "transa, transb, alpha, beta"),
};
KP_PLUGIN(kernels, .name = "sgemm", .version = "1")
