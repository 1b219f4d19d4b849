// Launches into a blocking stream, waits for an event in the default stream, and then touches managed
// memory. On the fake Jetson, that crashes if anything entered either stream after the event.
#include <stdint.h>
#include <stdio.h>

int cuInit(int), cuCtxSetCurrent(intptr_t), cuStreamCreate(void **, int), cuMemAllocManaged(int **, size_t, int);
int cuModuleGetFunction(void **, const char *, const char *), cuEventCreate(void **, int);
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
int cuEventRecord(void *, void *), cuEventSynchronize(void *), cuStreamAttachMemAsync(void *, void *, size_t, int);

int main(void) {
    void *stream, *kernel, *event;
    int *managed;
    long nanos = 1;
    cuInit(0), cuCtxSetCurrent(1), cuStreamCreate(&stream, 0), cuEventCreate(&event, 0);
    cuModuleGetFunction(&kernel, "", "work"), cuMemAllocManaged(&managed, 4096, 2);
    cuStreamAttachMemAsync(stream, managed, 0, 4);
    // The number of launches varies, so that the shim cannot foresee the last one.
    for (int cycle = 0; cycle < 30; cycle++) {
        for (int launch = 0; launch < 3 + cycle; launch++) cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&nanos}, NULL);
        cuEventRecord(event, NULL), cuEventSynchronize(event);
        ++*(volatile int *)managed;
    }
    return printf("%d\n", *managed), 0;
}
