// Allocations and copies. All memory is the host's.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fake.h"

enum { ATTACH_GLOBAL = 1, MOST_MANAGED = 4096 };

// Mapped twice: the CPU's view can be taken away, the GPU's cannot.
static struct managed {
    char *for_cpu, *for_gpu;
    size_t bytes;
    int global;
    struct stream *stream;
} managed[MOST_MANAGED];
static atomic_int managed_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct managed *find(const void *address) {
    for (int i = 0; i < managed_count; i++)
        if (managed[i].for_cpu == address) return &managed[i];
    return NULL;
}

static void protect(struct stream *stream, int protection) {
    if (!managed_count || !setting("FAKE_JETSON", 0)) return;
    pthread_mutex_lock(&lock);
    for (struct managed *one = managed; one < managed + managed_count; one++) {
        // Global memory stays out of reach: some other stream may always be busy.
        int taken = one->stream == stream || (one->global && protection == PROT_NONE);
        if (taken) mprotect(one->for_cpu, one->bytes, protection);
    }
    pthread_mutex_unlock(&lock);
}

void lock_managed(struct stream *stream) { protect(stream, PROT_NONE); }
void unlock_managed(struct stream *stream) { protect(stream, PROT_READ | PROT_WRITE); }

void *as_gpu_sees(const void *address) {
    pthread_mutex_lock(&lock);
    struct managed *found = find(address);
    void *seen = found ? found->for_gpu : (void *)address;
    pthread_mutex_unlock(&lock);
    return seen;
}

int cuMemAllocManaged(void **address, size_t bytes, unsigned attach) {
    MAY_FAIL();
    int file = memfd_create("managed", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, bytes) || managed_count == MOST_MANAGED) return 2;
    *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    char *for_gpu = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    pthread_mutex_lock(&lock);
    managed[managed_count++] = (struct managed){*address, for_gpu, bytes, attach == ATTACH_GLOBAL, NULL};
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuStreamAttachMemAsync(struct stream *stream, void *address, size_t bytes, unsigned attach) {
    pthread_mutex_lock(&lock);
    struct managed *found = find(address);
    if (found) found->stream = stream, found->global = attach == ATTACH_GLOBAL;
    pthread_mutex_unlock(&lock);
    return found ? 0 : 1;
}

int cuMemFree_v2(void *address) {
    pthread_mutex_lock(&lock);
    struct managed *found = find(address);
    if (found) {
        munmap(found->for_cpu, found->bytes);
        munmap(found->for_gpu, found->bytes);
        *found = managed[--managed_count];
    } else {
        free(address);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuMemAlloc_v2(void **address, size_t bytes) {
    MAY_FAIL();
    sleep_until(host_now() + 1000 * setting("FAKE_ALLOCATION", 0));
    return (*address = malloc(bytes)) ? 0 : 2;
}

int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    MAY_FAIL();
    // The real driver does not clear it either.
    return (*address = malloc(bytes)) && memset(*address, 0xab, bytes) ? 0 : 2;
}

int cuMemFreeHost(void *address) { return free(address), 0; }
int cuMemHostGetDevicePointer_v2(void **address, void *host, unsigned flags) { return *address = host, 0; }

int cuMemGetInfo_v2(size_t *spare, size_t *total) {
    *spare = *total = (size_t)setting("FAKE_FREE_MIB", 4096) << 20;
    return 0;
}

static int copy(void *to, const void *from, size_t bytes, struct stream *stream) {
    await_idle(stream_of(stream));
    return memcpy(to, from, bytes), fault;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, struct stream *stream) { return copy(to, from, bytes, stream); }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, struct stream *stream) { return copy(to, from, bytes, stream); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) { return copy(to, from, bytes, NULL); }
