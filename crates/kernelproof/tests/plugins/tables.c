// A plugin whose exports and tables are altered by the macros that it is built with.
#include <stdio.h>
#include <unistd.h>

#include "product.h"

#ifndef ABI
#define ABI KP_ABI_VERSION
#endif
#ifndef NAME
#define NAME "tables"
#endif
// Statements that run on loading, and on the tables `p` and `k` before they are given out.
#ifndef ON_LOAD
#define ON_LOAD
#endif
#ifndef EDIT
#define EDIT
#endif
// The sizes that a header of another minor version would give the structs.
#ifndef PLUGIN_SIZE
#define PLUGIN_SIZE sizeof(kp_plugin)
#define KERNEL_SIZE sizeof(kp_kernel)
#endif

void undefined_function(void);

__attribute__((constructor)) static void on_load(void) { ON_LOAD; }

// Leaves a line for each time that it is initialised.
static kp_status init(const kp_host *host) {
    FILE *file = fopen(NAME ".inits", "a");
    fprintf(file, "%d\n", (int)getpid());
    return fclose(file);
}

static kp_status refuse(const kp_host *host) { return 5; }
static const char *no_licence(void) { return "no licence"; }

// Whatever lies past the fields that both sides know is rubbish.
static _Alignas(16) char plugin_bytes[1024], kernel_bytes[1024];

static void put(char *to, const void *from, size_t known, size_t size) { memcpy(to, from, known < size ? known : size); }

#ifndef NO_VERSION
const char *kernelproof_abi_version(void) { return ABI; }
#endif

#ifndef NO_TABLE
const kp_plugin *kernelproof_plugin(void) {
    // The kernel that the tests run comes second, so that it is found only with the right stride.
    kp_kernel first = {KERNEL_SIZE, "matmul", "f64", right}, k = {KERNEL_SIZE, "matmul", "f32", right};
    kp_plugin p = {PLUGIN_SIZE, (kp_kernel *)kernel_bytes, 2, NAME, "2.5", .init = init};
    EDIT;
    memset(plugin_bytes, 0x5A, sizeof plugin_bytes);
    memset(kernel_bytes, 0x5A, sizeof kernel_bytes);
    put(plugin_bytes, &p, sizeof p, PLUGIN_SIZE);
    put(kernel_bytes, &first, sizeof k, KERNEL_SIZE);
    put(kernel_bytes + KERNEL_SIZE, &k, sizeof k, KERNEL_SIZE);
    return (kp_plugin *)plugin_bytes;
}
#endif
