// A 100 Hz camera loop that goes on whatever the driver answers. Usage: mishaps FRAMES ENDING.
// After the frames it prints "running". Then ENDING says what it does until its input ends:
//   rest    it waits for that input
//   sync    it waits for a kernel that never ends
//   poll    it polls for that kernel
//   beside  it waits for that kernel, while a new thread launches now and then
//   other   it waits for that input, and then launches other work
//   save    it computes and writes
//   upload  it sends to a slow peer
//   again   it runs another FRAMES frames, after the input has ended
//   lock    nothing; but before the frames it has locked its memory, and printed how much that is
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

typedef void *Handle;
int cuInit(int), cuModuleGetFunction(Handle *, const char *, const char *), cuStreamCreate(Handle *, int);
int cuLaunchKernel(Handle, int, int, int, int, int, int, int, Handle, void **, void **);
int cuStreamSynchronize(Handle), cuStreamQuery(Handle);
int cuGraphicsEGLRegisterImage(Handle *, Handle, int), cuGraphicsUnregisterResource(Handle);

static Handle kernel, stream;

static void launch(uint64_t nanos) { cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&nanos}, NULL); }

static void await_tick(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long next = (time.tv_nsec / 10000000 + 1) * 10000000;
    time.tv_sec += next / 1000000000, time.tv_nsec = next % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void run(long frames) {
    for (Handle image; frames-- > 0; await_tick()) {
        cuGraphicsEGLRegisterImage(&image, &image, 0);
        launch(2000000);
        cuStreamSynchronize(stream);
        cuGraphicsUnregisterResource(image);
    }
}

static void *await_input(void *then_exit) {
    while (getchar() != EOF) {}
    if (then_exit) _exit(0);
    return NULL;
}

static void *launch_beside(void *unused) {
    Handle own;
    for (cuStreamCreate(&own, 1);; usleep(200000 + rand() % 400000))
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, own, (void *[]){&(uint64_t){1}}, NULL);
    return unused;
}

static int sockets[2];

static void *receive_slowly(void *unused) {
    for (char bytes[65536]; recv(sockets[1], bytes, sizeof bytes, 0) > 0;) usleep(30000);
    return unused;
}

static void upload(void) {
    static char bytes[65536];
    pthread_t peer;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) exit(9);
    pthread_create(&peer, NULL, receive_slowly, NULL);
    while (send(sockets[0], bytes, sizeof bytes, 0) > 0) {}
}

static void lock_memory(void) {
    if (mlockall(MCL_CURRENT | MCL_FUTURE)) perror("mlockall"), exit(9);
    launch(1);
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmLck:", 6)) fputs(line, stdout);
}

int main(int count, char **words) {
    if (count != 3) return 2;
    const char *ending = words[2];
    cuInit(0), cuModuleGetFunction(&kernel, "", "work"), cuStreamCreate(&stream, 1);
    Dl_info driver;
    if (dladdr(dlsym(RTLD_DEFAULT, "cuDriverGetVersion"), &driver))
        printf("driver: %s %d\n", driver.dli_fname, !!dlsym(dlopen(driver.dli_fname, RTLD_LAZY), "cuDriverGetVersion"));
    if (!strcmp(ending, "lock")) lock_memory();
    run(atol(words[1]));
    puts("running"), fflush(stdout);

    if (!strcmp(ending, "lock")) return 0;
    if (!strcmp(ending, "again")) return await_input(NULL), run(atol(words[1])), 0;
    if (!strcmp(ending, "rest")) await_input(words);
    if (!strcmp(ending, "other")) {
        await_input(NULL);
        cuModuleGetFunction(&kernel, "", "other work");
        return launch(1000), cuStreamSynchronize(stream);
    }
    pthread_t thread;
    if (!strcmp(ending, "beside")) pthread_create(&thread, NULL, launch_beside, NULL);
    pthread_create(&thread, NULL, await_input, words);
    if (!strcmp(ending, "upload")) upload();
    if (!strcmp(ending, "save"))
        for (FILE *results = fopen("/dev/null", "w");;) fprintf(results, "%d\n", rand());
    launch(1000000000000);
    while (!strcmp(ending, "poll") && cuStreamQuery(stream)) usleep(5000);
    return cuStreamSynchronize(stream);
}
