// A mock device. Nothing that is queued happens until `wait`, its addresses mean nothing to the host
// and are badly aligned, and it can also reach the host's memory. FAULT selects a fault.
#include <stdio.h>

#include "product.h"

#ifndef MEMORY
#define MEMORY KP_MEMORY_OWN
#endif
#define CAPACITY ((size_t)256 << 20)
// Flipping these bits turns a host address into one that would fault, and back.
#define MASK ((uintptr_t)1 << 62)

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
    // For a kernel, in place of a copy. A call's structs do not outlive it.
    int is_kernel, is_own;
    float *data[3];
    int64_t shapes[3][2], strides[3][2];
} Work;

static struct {
    Work work[256];
    int len;
} queue;
static size_t used;
static const char *error;

static int has_fault(const char *name) { return getenv("FAULT") && strcmp(getenv("FAULT"), name) == 0; }
static void *flip(const void *address) { return (void *)((uintptr_t)address ^ MASK); }
static const char *last_error(void) { return error; }
static size_t free_bytes(void) { return CAPACITY - used; }

static kp_status init(const kp_host *host) {
    if (host->device <= 0) return KP_OK;
    error = "there is only device 0";
    return 1;
}

static kp_status create_stream(void **stream) {
    *stream = &queue;
    return KP_OK;
}

static kp_status enqueue(void *stream, Work work) {
    if (stream != &queue || queue.len == 256) abort();
    queue.work[queue.len++] = work;
    return KP_OK;
}

static kp_status execute(const Work *work) {
    if (!work->is_kernel) {
        memcpy(work->to, work->from, work->bytes);
        return KP_OK;
    }
    kp_tensor tensors[3];
    for (int i = 0; i < 3; i++) tensors[i] = (kp_tensor){.shape = work->shapes[i], .strides = work->strides[i]};
    const int64_t m = work->shapes[2][0], n = work->shapes[2][1], k = work->shapes[0][1];
    const int drops = has_fault("tail") && work->is_own && k > 8;
    multiply((const kp_tensor *[]){tensors, tensors + 1, tensors + 2}, work->data, drops);
    if (has_fault("overrun") && m > 1) work->data[2][m * n] = 1;
    if (has_fault("input") && m * k > 0) work->data[0][0] = 12345;
    error = "the device was lost";
    return has_fault("lost") && k > 8 ? 9 : KP_OK;
}

static kp_status wait_for(void *stream) {
    kp_status status = KP_OK;
    for (int i = 0; i < queue.len; i++) status |= execute(&queue.work[i]);
    queue.len = 0;
    return status;
}

static kp_status allocate(size_t bytes, void **address) {
    if (bytes > free_bytes()) abort();
    if (has_fault("full")) return KP_OUT_OF_MEMORY;
    size_t *block = malloc(sizeof(size_t) + bytes);
    used += *block = bytes;
    *address = flip(block + 1);
    return KP_OK;
}

static void deallocate(void *address) {
    size_t *block = (size_t *)flip(address) - 1;
    if (queue.len > 0) abort();
    used -= *block;
    free(block);
}

static kp_status upload(void *stream, void *to, const void *from, size_t bytes) {
    return enqueue(stream, (Work){flip(to), from, bytes});
}

static kp_status download(void *stream, void *to, const void *from, size_t bytes) {
    return enqueue(stream, (Work){to, flip(from), bytes});
}

// Far less than any real call takes, and exact in sums.
static kp_status device_seconds(void *stream, double *seconds) {
    *seconds = queue.len > 0 || has_fault("clock") ? -1 : 0x1p-40;
    return KP_OK;
}

static kp_status launch(const kp_call *call) {
    Work work = {.is_kernel = 1, .is_own = call->memory == KP_MEMORY_OWN};
    for (int i = 0; i < 3; i++) {
        const kp_tensor *tensor = call->tensors[i];
        if ((uintptr_t)tensor->data % 64 != 0) abort();
        work.data[i] = work.is_own ? flip(tensor->data) : tensor->data;
        memcpy(work.shapes[i], tensor->shape, sizeof work.shapes[i]);
        memcpy(work.strides[i], tensor->strides, sizeof work.strides[i]);
    }
    return has_fault("no_stream") ? execute(&work) : enqueue(call->stream, work);
}

static kp_status supports(const kp_call *call) {
    return call->memory == KP_MEMORY_HOST && kp_integer(call, "m") == 13 ? KP_UNSUPPORTED : KP_OK;
}

static const kp_kernel kernels[] = {
    KP_KERNEL(.op = "matmul", .dtypes = "f32", .run = launch, .supports = supports, .contract = "alignment=64",
              .limits = "batch == none, vector == none"),
};
KP_PLUGIN(kernels, .name = "device", .version = "1", .memory = MEMORY, .init = init, .last_error = last_error,
          .create_stream = create_stream, .wait = wait_for, .allocate = allocate, .deallocate = deallocate,
          .upload = upload, .download = download, .free_bytes = free_bytes, .device_seconds = device_seconds)
