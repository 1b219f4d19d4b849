// cuGetProcAddress, and the variants of functions for per-thread default streams.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "fake.h"

int cuLaunchKernel(intptr_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
int cuStreamSynchronize(void *);

int cuLaunchKernel_ptsz(intptr_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, void *stream, void **parameters, void **extra) {
    return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream ?: (void *)2, parameters, extra);
}

int cuStreamSynchronize_ptsz(void *stream) { return cuStreamSynchronize(stream ?: (void *)2); }

// A signature from the future, which only the resolver knows.
static int synchronize_and_answer(void *stream, int *answer) { return *answer = 42, cuStreamSynchronize(stream); }

static void *own(const char *name, const char *suffix) {
    Dl_info self;
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    return dladdr(own, &self) ? dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol) : NULL;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, u64 flags, int *outcome) {
    int second_from = !strcmp(name, "cuGetProcAddress") ? 12000 : !strcmp(name, "cuCtxSynchronize") ? 13000 : 0;
    if (version > setting("FAKE_VERSION", 11040)) return 1;
    *function = flags == 2 ? own(name, "_ptsz") : NULL;
    if (version >= 14000 && !strcmp(name, "cuStreamSynchronize")) *function = synchronize_and_answer;
    if (!*function && version >= second_from) *function = own(name, "_v2");
    if (!*function) *function = own(name, "");
    if (outcome) *outcome = !*function;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, u64 flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL) ?: *function ? 0 : 500;
}

// The runtime's private tables are not imitated.
int cuGetExportTable(const void **table, const void *id) { return 1; }
