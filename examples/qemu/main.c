/* The application: a network, with the agent's hooks around each layer. */
#include "network.h"
#include "port.h"

static pmub_agent_t agent;
static pmub_layer_t layer_storage[NETWORK_LAYERS];

static void prepare(void *context) {
    (void)context;
    network_fill_input();
}

static int32_t invoke(void *context) {
    (void)context;
    for (const layer_t *layer = network_layers; layer < network_layers + NETWORK_LAYERS; layer++) {
        const pmub_event_t event = pmub_begin(&agent, layer->tag);
        layer->kernel(layer);
        pmub_end(&agent, event);
    }
    return 0;
}

/* Runs the network once, and gives its output in hex. */
static const char *classify(void) {
    static const char DIGITS[] = "0123456789abcdef";
    static char text[2 * NETWORK_CLASSES + 1];
    const int8_t *scores = network_layers[NETWORK_LAYERS - 1].output->data;
    prepare(NULL);
    invoke(NULL);
    for (int n = 0; n < NETWORK_CLASSES; n++) {
        text[2 * n] = DIGITS[(uint8_t)scores[n] / 16];
        text[2 * n + 1] = DIGITS[(uint8_t)scores[n] % 16];
    }
    return text;
}

int main(void) {
    pmub_config_t config = {
        .invoke = invoke,
        .prepare = prepare,
        .layers = layer_storage,
        .capacity = NETWORK_LAYERS,
        .model = "tiny_cnn",
        .table = network_table,
    };
    network_init();
    port_init(&config);
    if (pmub_init(&agent, &config) != PMUB_OK) return 1;
    pmub_set_property(&agent, "output", classify());
    for (;;) {
        pmub_poll(&agent);
        port_sleep();
    }
}
