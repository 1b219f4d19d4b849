// Prints the number of each signal that it gets, until its input ends.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void print(int signal) { dprintf(STDOUT_FILENO, "%d\n", signal); }

int main(void) {
    struct sigaction action = {.sa_handler = print, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int signal = 1; signal <= SIGRTMAX; signal++) sigaction(signal, &action, NULL);
    dprintf(STDOUT_FILENO, "running\n");
    while (getchar() != EOF) {}
    return 0;
}
