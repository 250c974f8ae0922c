/* The network on the QEMU port that pmu-bridge ships: pmu-bridge measure --image emulated.elf */
#include "network.h"
#include "pmu_bridge_qemu.h"

static pmub_agent_t agent;
static pmub_layer_t layers[NETWORK_LAYERS];

static void prepare(void *context) {
    (void)context;
    network_fill_input();
}

static int32_t invoke(void *context) {
    (void)context;
    for (int n = 0; n < NETWORK_LAYERS; n++) {
        const pmub_event_t event = pmub_begin(&agent, network_layers[n].tag);
        network_layers[n].kernel(&network_layers[n]);
        pmub_end(&agent, event);
    }
    return 0;
}

int main(void) {
    pmub_config_t config = {.invoke = invoke, .prepare = prepare, .model = "tiny_cnn"};
    config.layers = layers;
    config.capacity = NETWORK_LAYERS;
    config.table = network_table;
    network_init();
    if (pmub_qemu_init(&config) != PMUB_OK || pmub_init(&agent, &config) != PMUB_OK) return 1;
    pmub_qemu_describe(&agent);
    for (;;) {
        pmub_poll(&agent);
        pmub_qemu_sleep();
    }
}
