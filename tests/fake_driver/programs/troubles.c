// A 50 Hz loop on the fake driver, in which every tenth cycle meets the trouble that the argument
// names. It runs until it is killed.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MILLIS 1000000L

int cuInit(int), cuCtxSetCurrent(intptr_t), cuStreamSynchronize(void *);
int cuModuleGetFunction(void **, const char *, const char *);
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

static pthread_mutex_t map = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, locked;
static int serial[2];
static volatile uint64_t sink;

static long nanos(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MILLIS + time.tv_nsec;
}

#define COMPUTE(millis)                                                     \
    for (long end = nanos(CLOCK_THREAD_CPUTIME_ID) + (millis) * MILLIS;     \
         nanos(CLOCK_THREAD_CPUTIME_ID) < end;)                             \
        for (int step = 0; step < 50000; step++) sink = sink * 31 + step

APART void track(void) { COMPUTE(2); }
APART void replan(void) { COMPUTE(80); }
APART void rebuild_map(void) { COMPUTE(81); }

APART void read_map(void) {
    pthread_mutex_lock(&map);
    sink++;
    pthread_mutex_unlock(&map);
    sink++;
}

APART void read_odometry(void) {
    char byte;
    sink += read(serial[0], &byte, 1);
}

static void *mapper(void *unused) {
    pthread_setname_np(pthread_self(), "mapper");
    while (!sem_wait(&asked)) {
        pthread_mutex_lock(&map);
        sem_post(&locked);
        rebuild_map();
        pthread_mutex_unlock(&map);
    }
    return NULL;
}

static void *wheels(void *unused) {
    while (!sem_wait(&asked)) {
        usleep(80000);
        sink += write(serial[1], "x", 1);
    }
    return NULL;
}

int main(int count, char **words) {
    const char *trouble = count > 1 ? words[1] : "none";
    void *kernel;
    uint64_t work = MILLIS;
    pthread_t other;
    if (cuInit(0) || cuCtxSetCurrent(1) || cuModuleGetFunction(&kernel, "", "work") || pipe(serial)) return 9;
    pthread_create(&other, NULL, strcmp(trouble, "mutex") ? wheels : mapper, NULL);
    for (long cycle = 1, due = nanos(CLOCK_MONOTONIC);; cycle++) {
        if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&work}, NULL)) return 9;
        track();
        if (cycle % 10 == 0 && !strcmp(trouble, "slow")) replan();
        if (cycle % 10 == 0 && !strcmp(trouble, "mutex")) sem_post(&asked), sem_wait(&locked), read_map();
        if (cycle % 10 == 0 && !strcmp(trouble, "read")) sem_post(&asked), read_odometry();
        if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&work}, NULL)) return 9;
        if (cuStreamSynchronize(NULL)) return 9;
        while (due < nanos(CLOCK_MONOTONIC)) due += 20 * MILLIS;
        struct timespec wake = {due / (1000 * MILLIS), due % (1000 * MILLIS)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
}
