#if defined(_WIN32)
#define KP_VISIBLE __declspec(dllexport)
#else
#define KP_VISIBLE __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
#define KP_EXPORT extern "C" KP_VISIBLE
#else
#define KP_EXPORT KP_VISIBLE
#endif

#define KP_QUOTE(text) #text
#define KP_DOTTED(major, minor, patch) KP_QUOTE(major) "." KP_QUOTE(minor) "." KP_QUOTE(patch)
#define KP_ABI_VERSION KP_DOTTED(KP_ABI_MAJOR, KP_ABI_MINOR, KP_ABI_PATCH)

// A plugin's two exports, which KP_PLUGIN defines. The version is checked before the table is asked for.
KP_EXPORT const char *kernelproof_abi_version(void);
KP_EXPORT const kp_plugin *kernelproof_plugin(void);

// Both take designated initialisers, which C++ wants in the order of the struct:
//
//     static const kp_kernel kernels[] = {KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = matmul)};
//     KP_PLUGIN(kernels, .name = "mine", .version = "0.1.0")
#define KP_KERNEL(...) {.size = sizeof(kp_kernel), __VA_ARGS__}
#define KP_PLUGIN(array, ...) \
    KP_EXPORT const char *kernelproof_abi_version(void) { return KP_ABI_VERSION; } \
    KP_EXPORT const kp_plugin *kernelproof_plugin(void) { \
        static const kp_plugin kp_table = { \
            .size = sizeof(kp_plugin), .kernels = array, .kernel_count = sizeof(array) / sizeof(kp_kernel), __VA_ARGS__}; \
        return &kp_table; \
    }

// Element (i, j) of a matrix in host memory.
#define KP_AT(type, tensor, i, j) (((type *)(tensor)->data)[(i) * (tensor)->strides[0] + (j) * (tensor)->strides[1]])

static inline void kp_log(const kp_call *call, const char *message) { call->host->log(message); }

// A misspelt name aborts, since any value given for it would pass for a fault of the kernel.
static inline const kp_param *kp_parameter(const kp_call *call, const char *name) {
    for (size_t i = 0; i < call->param_count; i++) {
        if (strcmp(call->params[i]->name, name) == 0) return call->params[i];
    }
    kp_log(call, "the op has no parameter of this name:");
    kp_log(call, name);
    abort();
}

static inline int64_t kp_integer(const kp_call *call, const char *name) { return kp_parameter(call, name)->integer; }

static inline double kp_real(const kp_call *call, const char *name) { return kp_parameter(call, name)->real; }

// Such as kp_is(call, "transa", "t").
static inline int kp_is(const kp_call *call, const char *name, const char *text) {
    return strcmp(kp_parameter(call, name)->text, text) == 0;
}

#endif
