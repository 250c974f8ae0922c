/* Start-up. The arguments are two descriptors: ram=N, and optionally lifeline=M. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugin.h"

#define MAPPED (64 << 20) /* the host keeps its table of functions within this */

int qemu_plugin_version = QEMU_INTERFACE;
pmub_qemu_shared_t *shared;

static int fail(const char *reason) {
    fprintf(stderr, "PMU plugin: %s\n", reason);
    return 1;
}

void *resize(void *memory, size_t count, size_t size) {
    memory = realloc(memory, count ? count * size : 1);
    if (!memory) _exit(fail("out of memory"));
    return memory;
}

/* The host holds the pipe's other end, so the end of the file means that it has died. */
static void *watch_host(void *lifeline) {
    char byte;
    ssize_t got;
    do got = read((int)(intptr_t)lifeline, &byte, 1);
    while (got > 0 || (got < 0 && errno == EINTR));
    _exit(1);
}

static bool start_watching(int lifeline) {
    /* QEMU expects its own threads to take every signal. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, watch_host, (void *)(intptr_t)lifeline);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !error;
}

static bool parse(const char *argument, const char *prefix, int *descriptor) {
    if (strncmp(argument, prefix, strlen(prefix))) return false;
    const char *digits = argument + strlen(prefix);
    char *end;
    const long value = strtol(digits, &end, 10);
    if (end == digits || *end || value < 0 || value > INT_MAX) return false;
    *descriptor = (int)value;
    return true;
}

int qemu_plugin_install(uint64_t plugin, const void *about_qemu, int argc, char **argv) {
    (void)about_qemu;
    int ram = -1, lifeline = -1;
    for (int n = 0; n < argc; n++)
        if (!parse(argv[n], "ram=", &ram) && !parse(argv[n], "lifeline=", &lifeline))
            return fail("the arguments are ram=DESCRIPTOR and lifeline=DESCRIPTOR");

    struct stat file;
    if (fstat(ram, &file) || file.st_size < MAPPED) return fail("ram is not the machine's memory");
    shared = mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_SHARED, ram, 0);
    if (shared == MAP_FAILED) return fail("cannot map the machine's memory");
    if (!functions_install(MAPPED)) return fail("the table of functions is not valid");
    if (lifeline >= 0 && !start_watching(lifeline)) return fail("cannot start a thread");

    shared->pc = 0;
    pmu_install();
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
    return 0;
}
