/* Measures one empty layer with the example's port, for agent_budget.py to trace. */
#include "pmub_internal.h"
#include "port.h"

pmub_agent_t agent;
pmub_layer_t one_layer;

__attribute__((noipa)) static void layer(void) {}

static int32_t invoke(void *context) {
    const pmub_event_t event = pmub_begin(context, "LEAF");
    layer();
    pmub_end(context, event);
    return 0;
}

int main(void) {
    pmub_config_t config = {
        .invoke = invoke, .invoke_context = &agent, .layers = &one_layer, .capacity = 1};
    port_init(&config);
    if (pmub_init(&agent, &config)) return 1;
    pmub_advance_run(&agent);
    return 0;
}
