// Injected into the probe through CUDA_INJECTION64_PATH. Writes CUPTI's start of each sgemv to the
// file that CUPTI_STARTS names, on the probe's own time axis.
#include <cupti.h>
#include <time.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

static FILE* out;
static long long origin;

static uint64_t host_now() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void CUPTIAPI give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = (uint8_t*)malloc(*size = 1 << 16);
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
    for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        const auto* kernel = (const CUpti_ActivityKernel9*)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !strncmp(kernel->name, "sgemv", 5))
            fprintf(out, "%lld\n", (long long)kernel->start - origin);
    }
    fflush(out);
    free(buffer);
}

extern "C" int InitializeInjection() {
    // The probe's last argument is the origin of its clock.
    std::ifstream arguments("/proc/self/cmdline");
    for (std::string argument; std::getline(arguments, argument, '\0');) origin = atoll(argument.c_str());
    out = fopen(getenv("CUPTI_STARTS"), "w");
    return out && !cuptiActivityRegisterTimestampCallback(host_now) &&
           !cuptiActivityRegisterCallbacks(give_buffer, take_buffer) &&
           !cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) && !cuptiActivityFlushPeriod(500);
}
