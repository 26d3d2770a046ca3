/* The kernelproof plugin ABI, for C99, C++, CUDA and HIP. There is nothing to link.
 *
 * Every struct starts with its size, so that it can grow without breaking a plugin that is built.
 * Text is UTF-8. This file is generated: change abi.rs or helpers.h instead. */
#ifndef KERNELPROOF_H
#define KERNELPROOF_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// A plugin loads only if its major version is the host's.
#define KP_ABI_MAJOR 1

// Raised when fields are appended.
#define KP_ABI_MINOR 0

#define KP_ABI_PATCH 0

// Operands are in kernelproof's guarded host memory.
#define KP_MEMORY_HOST 1

// Operands are in kernelproof's guarded CUDA memory, and the call's stream is a `cudaStream_t`.
#define KP_MEMORY_CUDA 2

// Operands are copied to and from the plugin's own memory, through its hooks.
#define KP_MEMORY_OWN 4

// Any value that is not named in this header is an error, so a library's own codes can be returned as they are.
typedef int32_t kp_status;

// An operand. Element (i, j) is at `data + (i * strides[0] + j * strides[1]) * element_bytes`.
typedef struct kp_tensor {
    size_t size;
    const char *name;
    // In the call's memory. Null in a support query.
    void *data;
    // Such as "f32" or "bf16", as `kernelproof ops` spells it.
    const char *dtype;
    size_t element_bytes;
    size_t rank;
    const int64_t *shape;
    // In elements.
    const int64_t *strides;
} kp_tensor;

// A parameter of the case. Fields that do not apply to its kind are zero.
typedef struct kp_param {
    size_t size;
    const char *name;
    // Any value, as a case spells it. Choices and types have no other form.
    const char *text;
    // A flag is 0 or 1. Signed numbers, such as axes, are in `shape`, and the first is here too.
    int64_t integer;
    double real;
    double imaginary;
    size_t rank;
    const int64_t *shape;
} kp_param;

// What kernelproof gives a plugin. It lasts as long as the process.
typedef struct kp_host {
    size_t size;
    // Attaches a line to the case that is running. Any thread may call it.
    void (*log)(const char *message);
    // Which of the run's workers this process is, from 0.
    size_t worker;
    // The GPU that holds CUDA memory, or else the backend's `device` option, or else -1.
    int64_t device;
} kp_host;

// One call. It and all that it points to, but for the tensors' data, last until the callee returns.
typedef struct kp_call {
    size_t size;
    const char *op;
    // Such as "matmul:f32:m=2,n=3,k=4".
    const char *case_text;
    // The inputs and outputs that the case has, in the op's order.
    const struct kp_tensor *const *tensors;
    size_t tensor_count;
    // Every parameter of the op, with those at their defaults.
    const struct kp_param *const *params;
    size_t param_count;
    // The one `KP_MEMORY_` kind that the tensors are in.
    size_t memory;
    // Where to queue the work: ours with CUDA memory, or else the one from `create_stream`, or null.
    void *stream;
    const struct kp_host *host;
} kp_call;

// A kernel on offer. Entries after `run` are optional. Lists are separated by commas.
typedef struct kp_kernel {
    size_t size;
    const char *op;
    // Such as "f32, f64".
    const char *dtypes;
    // It may return once the work is queued on the call's stream.
    kp_status (*run)(const struct kp_call *call);
    // The parameters that it honours, such as "alpha, beta". Those that tensors do not show
    // otherwise keep their defaults.
    const char *params;
    // Such as "k % 16 == 0, m <= 1024, batch == none". Sweeps then pick cases that fit.
    const char *limits;
    // Such as "input_bits=11, deterministic=true".
    const char *contract;
    // Non-zero if every tensor must be contiguous, with its last axis varying fastest.
    size_t contiguous;
    // Asked before a case within the limits runs, once for each kind of memory.
    kp_status (*supports)(const struct kp_call *call);
} kp_kernel;

// A plugin. Entries after `version` are optional. All are called from one thread.
typedef struct kp_plugin {
    size_t size;
    // An array. A case goes to the first kernel that takes it.
    const struct kp_kernel *kernels;
    size_t kernel_count;
    // Letters, digits, `_` and `-`. `plugin:NAME` finds it.
    const char *name;
    // The plugin's own, in any form.
    const char *version;
    // `KP_MEMORY_` kinds joined by `|`; by default the host's. Every case runs in each.
    size_t memory;
    // How many workers suit it; by default one for each core or GPU, or one with its own memory.
    size_t workers;
    // Called once in each worker, before any entry below. An error makes the backend unavailable.
    kp_status (*init)(const struct kp_host *host);
    // Explains the status that was just returned, if it was not `KP_OK`. It may give null.
    const char *(*last_error)(void);
    // Makes the worker's one stream, whose work runs in order. It needs `wait`.
    kp_status (*create_stream)(void **stream);
    // Returns once all that was queued is done.
    kp_status (*wait)(void *stream);
    // `KP_MEMORY_OWN` needs this and the next three. Bytes are added to an address, and it is
    // never read through.
    kp_status (*allocate)(size_t bytes, void **address);
    // Called only while nothing is queued.
    void (*deallocate)(void *address);
    // Both copies may be only queued: the host's bytes stay in place until `wait` returns.
    kp_status (*upload)(void *stream, void *to, const void *from, size_t bytes);
    kp_status (*download)(void *stream, void *to, const void *from, size_t bytes);
    // What `allocate` can still give. Larger cases are skipped.
    size_t (*free_bytes)(void);
    // The device's time for the last `run`. It follows `wait`, but with CUDA memory must wait itself.
    kp_status (*device_seconds)(void *stream, double *seconds);
} kp_plugin;

#define KP_OK 0

// From `supports` or `run`: the case is declined, which is no failure.
#define KP_UNSUPPORTED 1263534081

// From `allocate`: the case is skipped, which is no failure.
#define KP_OUT_OF_MEMORY 1263534082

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
