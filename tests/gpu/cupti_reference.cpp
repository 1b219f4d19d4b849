// Injected through CUDA_INJECTION64_PATH. With CUPTI_COUNTS it counts the driver's launch calls,
// and appends "PID KERNELS GRAPHS" to that file. Without, it traces as a profiler does, and keeps nothing.
#include <cupti.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static std::atomic<long> kernels, graphs;

static void CUPTIAPI count(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
    const auto* call = (const CUpti_CallbackData*)data;
    if (call->callbackSite != CUPTI_API_ENTER) return;
    kernels += !strncmp(call->functionName, "cuLaunch", 8) && strstr(call->functionName, "Kernel");
    graphs += !strncmp(call->functionName, "cuGraphLaunch", 13);
}

static void write_counts() {
    FILE* file = fopen(getenv("CUPTI_COUNTS"), "a");
    fprintf(file, "%d %ld %ld\n", getpid(), kernels.load(), graphs.load());
    fclose(file);
}

static void CUPTIAPI give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = (uint8_t*)malloc(*size = 1 << 22);
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { free(buffer); }

extern "C" int InitializeInjection() {
    CUpti_SubscriberHandle subscriber;
    if (getenv("CUPTI_COUNTS"))
        return !atexit(write_counts) && !cuptiSubscribe(&subscriber, count, nullptr) &&
               !cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    return !cuptiActivityRegisterCallbacks(give_buffer, take_buffer) &&
           !cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) &&
           !cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME) && !cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER);
}
