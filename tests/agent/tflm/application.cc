/* application STATUS ARENA_USED: uses the adapter as firmware would. Standard input is the link. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "pmu_bridge_tflm.h"

static pmub_agent_t agent;
static pmub_layer_t layers[4];
static pmub::TflmProfiler profiler(&agent);

static int read_byte(void *) {
    pollfd link = {STDIN_FILENO, POLLIN, 0};
    uint8_t byte;
    if (poll(&link, 1, 1) < 1) return -1;
    if (read(STDIN_FILENO, &byte, 1) != 1) exit(0);
    return byte;
}

static size_t write_bytes(void *, const uint8_t *data, size_t size) {
    const ssize_t sent = write(STDIN_FILENO, data, size);
    return sent < 0 ? 0 : static_cast<size_t>(sent);
}

static uint32_t now(void *) {
    static uint32_t ticks;
    return ++ticks;
}

int main(int, char **arguments) {
    tflite::MicroInterpreter interpreter(atoi(arguments[1]), strtoul(arguments[2], nullptr, 10),
                                         &profiler);
    interpreter.Invoke(); /* the application's own inference, before the agent is set up */

    pmub_config_t config = {};
    config.layers = layers;
    config.capacity = sizeof layers / sizeof *layers;
    config.read = read_byte;
    config.write = write_bytes;
    config.now = now;
    config.tick_hz = 1000000;
    config.simulated = true;
    profiler.Attach(interpreter, config);
    if (pmub_init(&agent, &config) || profiler.Describe()) return 1;
    for (;;) pmub_poll(&agent);
}
