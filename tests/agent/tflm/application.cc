/* application ARENA_USED STATUSES LOOPS: uses the adapter as firmware would. */
#include "adapter_board.h"
#include "pmu_bridge_tflm.h"

static pmub_agent_t agent;
static pmub_layer_t layers[4];
static pmub::TflmProfiler profiler(&agent);

int main(int, char **arguments) {
    tflite::MicroInterpreter interpreter(strtoul(arguments[1], nullptr, 10), &profiler);
    interpreter.Invoke(); /* the application's own inferences, before the agent is set up */
    profiler.Invoke(interpreter);
    interpreter.statuses = arguments[2];

    pmub_config_t config = board_config(layers);
    profiler.Attach(interpreter, config);
    if (pmub_init(&agent, &config) || profiler.Describe()) return 1;
    const bool loops = atoi(arguments[3]);
    while (loops && *interpreter.statuses) profiler.Invoke(interpreter);
    for (;;) {
        pmub_poll(&agent);
        if (loops) profiler.Invoke(interpreter);
    }
}
