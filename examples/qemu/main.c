/* The application: it classifies about two frames a second, and uses every part of the agent. */
#include "network.h"
#include "port.h"

#define CAPACITY (NETWORK_LAYERS + 1) /* and the span */

static pmub_agent_t agent;
static pmub_layer_t layer_storage[CAPACITY];

static pmub_tensor_t describe(const tensor_t *from) {
    const int side = from->side, channels = from->channels;
    pmub_tensor_t tensor = {
        .data = from->data,
        .size = (uint32_t)(side * side * channels),
        .type = "int8",
        .rank = (uint32_t)from->rank,
        .shape = {1, side, side, channels},
        .scale = from->scale,
        .zero_point = from->zero_point,
    };
    tensor.shape[from->rank - 1] = channels;
    return tensor;
}

static bool input(void *context, pmub_tensor_t *tensor) {
    (void)context;
    *tensor = describe(network_layers[0].input);
    return true;
}

static void prepare(void *context) {
    (void)context;
    network_fill_input();
}

static int32_t invoke(void *context) {
    (void)context;
    for (int n = 0; n < NETWORK_LAYERS; n++) {
        const layer_t *layer = &network_layers[n];
        const pmub_event_t event = pmub_begin_at(&agent, layer->tag, PMUB_OPERATION(0, n));
        layer->kernel(layer);
        pmub_end(&agent, event);
        if (pmub_wants_tensors(&agent)) {
            const pmub_tensor_t output = describe(layer->output);
            pmub_offer_tensor(&agent, event, &output);
        }
    }
    return 0;
}

static void classify(void) {
    pmub_inference_begin(&agent);
    const pmub_event_t span = pmub_begin_span(&agent, "features");
    network_fill_input();
    pmub_end(&agent, span);
    pmub_inference_end(&agent, invoke(NULL));
}

static const char *scores_in_hex(void) {
    static const char DIGITS[] = "0123456789abcdef";
    static char text[2 * NETWORK_CLASSES + 1];
    const int8_t *scores = network_layers[NETWORK_LAYERS - 1].output->data;
    for (int n = 0; n < NETWORK_CLASSES; n++) {
        text[2 * n] = DIGITS[(uint8_t)scores[n] / 16];
        text[2 * n + 1] = DIGITS[(uint8_t)scores[n] % 16];
    }
    return text;
}

/* From the last snapshot, with no host. */
static const char *slowest_layer(void) {
    pmub_reading_t each, slowest = {.tag = "unknown"};
    for (uint32_t n = 0; pmub_read_event(&agent, n, &each); n++) {
        if (!each.is_span && each.ticks > slowest.ticks) slowest = each;
    }
    return slowest.tag;
}

/* What a runtime would say as it starts. The accelerator is made up: there is none here. */
static void report_start(void) {
    static const char *const runtime[] = {"kernels", "plain C", "type", "int8", NULL};
    static const char *const accelerator[] = {"present", "no", NULL};
    const pmub_source_t source = PMUB_SOURCE_CUSTOM_DELEGATE;
    enum { OK = 0, NO_DEVICE = 19 };
    pmub_report_settings(&agent, "runtime", runtime);
    pmub_report_delegate_settings(&agent, "accelerator", source, accelerator);
    pmub_report_delegate_event(&agent, "open", source, NO_DEVICE);
    pmub_report_delegate_op_event(&agent, "CONV_2D", 0, 0, source, NO_DEVICE);
    pmub_log(&agent, PMUB_INFO, "No accelerator, so the core runs every layer.");
    pmub_report_op_event(&agent, "SOFTMAX", NETWORK_LAYERS - 1, 0, OK);
    pmub_report_event(&agent, "network_init", OK);
}

int main(void) {
    pmub_config_t config = {
        .invoke = invoke,
        .prepare = prepare,
        .layers = layer_storage,
        .capacity = CAPACITY,
        .model = "tiny_cnn",
        .table = network_table,
        .symbols = network_symbols,
        .symbol_count = NETWORK_LAYERS,
        .input = input,
    };
    network_init();
    port_init(&config);
    if (pmub_init(&agent, &config) != PMUB_OK) return 1;
    report_start();
    pmub_keep_snapshots(&agent, true);
    classify();
    pmub_set_property(&agent, "output", scores_in_hex());
    pmub_set_property(&agent, "slowest_layer", slowest_layer());
    for (;;) {
        if (port_frame_is_ready()) classify();
        pmub_poll(&agent);
        port_sleep();
    }
}
