// The GPU that the processes of one `gpulat selftest` share: a file that stands for its device.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fake.h"

static struct holder {
    _Atomic u64 until;
    atomic_int pid;
} *holder;

void join_shared_gpu(void) {
    const char *folder = getenv("GPULAT_SOCKET_DIR");
    if (holder || !folder || !strstr(folder, "gpulat-selftest") || setting("FAKE_ALONE", 0)) return;
    char path[4096];
    snprintf(path, sizeof path, "%s/dev", folder), mkdir(path, 0700);
    // It stays open, as a real driver's device file does.
    int file = open(strcat(path, "/nvidia0"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof *holder)) abort();
    holder = mmap(NULL, sizeof *holder, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

void hold_shared_gpu(u64 until) {
    if (!holder) return;
    holder->pid = getpid();
    holder->until = until;
}

u64 past_other_process(void) {
    u64 until = holder ? holder->until : 0;
    return until > host_now() && holder->pid != getpid() ? until : 0;
}
