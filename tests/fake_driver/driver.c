// Devices, graphs, launches and cuBLAS; and failures on request.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fake.h"

_Thread_local int current_device;

double setting(const char *name, double otherwise) {
    const char *value = getenv(name);
    return value ? atof(value) : otherwise;
}

static void delay(const char *function) {
    static atomic_int calls;
    const char *request = getenv("FAKE_SLOW");
    char name[64];
    int micros, every;
    if (!request || sscanf(request, "%63[^:]:%d:%d", name, &micros, &every) < 3) return;
    if (!strcmp(name, function) && ++calls % every == 0) sleep_until(host_now() + 1000ull * micros);
}

int injected(const char *function) {
    delay(function);
    static atomic_int calls;
    const char *request = getenv("FAKE_FAIL");
    char name[64];
    int code, from = 1;
    if (!request || sscanf(request, "%63[^:]:%d:%d", name, &code, &from) < 2) return 0;
    if (strcmp(name, function) || ++calls < from) return 0;
    while (code == -1) pause();
    return code;
}

int cuInit(unsigned flags) {
    // Real drivers talk too, and it must not end up in the pipe or on the screen.
    puts("fake driver: starting");
    fflush(stdout);
    join_shared_gpu();
    MAY_FAIL();
    return setting("CUDA_DEVICE_MAX_CONNECTIONS", 0) == setting("FAKE_CONNECTIONS_FAIL", -1) ? 2 : 0;
}

int cuDriverGetVersion(int *version) { return *version = setting("FAKE_VERSION", 11040), 0; }
int cuDeviceGetCount(int *count) { return *count = setting("FAKE_DEVICES", 1), 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int length, int device) { return snprintf(name, length, "Fake GPU"), 0; }
int cuDeviceGetPCIBusId(char *id, int length, int device) { return snprintf(id, length, "ffff:%02x:00.0", device), 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum { MULTIPROCESSORS = 16, INTEGRATED = 18, MAJOR = 75, MINOR = 76, MANAGED = 83, CONCURRENT_MANAGED = 89, MPS = 133 };
    switch (attribute) {
    case MULTIPROCESSORS: return *value = 8, 0;
    case INTEGRATED: return *value = setting("FAKE_JETSON", 0), 0;
    case MAJOR: return *value = 8, 0;
    case MINOR: return *value = 7, 0;
    case MPS: return *value = 1, !setting("FAKE_MPS", 0);
    case MANAGED: return *value = 1, 0;
    case CONCURRENT_MANAGED: return *value = !setting("FAKE_JETSON", 0), 0;
    default: return 1;
    }
}

int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags) { return 0; }
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { MAY_FAIL(); return *context = device + 1, 0; }
int cuCtxSetCurrent(intptr_t context) { return current_device = context - 1, 0; }

int cuModuleLoadData(const char **module, const char *image) { MAY_FAIL(); return *module = image, 0; }
int cuModuleUnload(const char *module) { return 0; }

static char *_Atomic work_names[256];

int cuModuleGetFunction(intptr_t *function, const char *module, const char *name) {
    static const char *names[] = {[SGEMV] = "sgemv", "sgemv_warp", "stamp", "spin", "tick", "echo", "bulk_work"};
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    for (int kernel = SGEMV; kernel <= BULK; kernel++)
        if (!strcmp(name, names[kernel]) && strstr(module, entry)) return *function = kernel, 0;
    // Each name is another function.
    if (!strstr(name, "work")) return 500;
    size_t index = 1;
    for (char *known = NULL; !atomic_compare_exchange_strong(&work_names[index], &known, strdup(name)); known = NULL) {
        if (!strcmp(known, name)) break;
        if (++index == sizeof work_names / sizeof *work_names) return 2;
    }
    return *function = index << 8 | WORK, 0;
}

int cuFuncGetName(const char **name, intptr_t function) {
    return setting("FAKE_NO_NAMES", 0) || !(*name = work_names[function >> 8 & 255]) ? 801 : 0;
}

int cuLaunchKernel(intptr_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, struct stream *stream, void **parameters, void **extra) {
    static const size_t sizes[] = {[SGEMV] = sizeof(struct sgemv), offsetof(struct sgemv, tally), 16, 8, 8, 16, 8, 8};
    function &= 255, stream = stream_of(stream);
    struct launch launch = {function};
    memcpy(&launch.sgemv, parameters[0], sizes[function]);
    if (function == SGEMV_WARP) {
        if (gx != 1 || bx > 32 || launch.sgemv.columns > 4) return 1;
        launch.kernel = SGEMV;
        launch.sgemv.rows = bx;
    }
    if (launch.kernel == SGEMV || launch.kernel == WORK) MAY_FAIL();
    if (stream->device != current_device) return 400;
    if (function == BULK) return submit_bulk(stream, gx, launch.words[0]), 0;
    return submit(stream, &launch), 0;
}

int cuGraphInstantiateWithFlags(struct graph **instance, const struct graph *graph, u64 flags) {
    MAY_FAIL();
    size_t bytes = graph->count * sizeof(struct launch);
    *instance = malloc(sizeof **instance);
    **instance = (struct graph){memcpy(malloc(bytes), graph->launches, bytes), graph->count};
    return 0;
}

int cuGraphUpload(struct graph *instance, struct stream *stream) { return 0; }

int cuGraphLaunch(const struct graph *instance, struct stream *stream) {
    for (size_t i = 0; i < instance->count; i++) submit(stream_of(stream), &instance->launches[i]);
    return 0;
}

int cuGraphDestroy(struct graph *graph) { return free(graph->launches), free(graph), 0; }
int cuGraphExecDestroy(struct graph *instance) { return cuGraphDestroy(instance); }

// A cuBLAS handle is the stream that it was given.
int cublasCreate_v2(struct stream ***handle) { MAY_FAIL(); return *handle = calloc(1, sizeof **handle), 0; }
int cublasDestroy_v2(struct stream **handle) { return free(handle), 0; }
int cublasSetStream_v2(struct stream **handle, struct stream *stream) { return *handle = stream, 0; }

int cublasSgemv_v2(struct stream **handle, int transpose, int m, int n, const float *alpha, const float *a,
                   int lda, const float *x, int incx, const float *beta, float *y, int incy) {
    if (transpose != 1 || lda != m || *alpha != 1 || *beta != 0 || incx != 1 || incy != 1) return 7;
    struct launch launch = {SGEMV, .sgemv = {a, x, y, .rows = n, .columns = m}};
    return submit(*handle, &launch), 0;
}
