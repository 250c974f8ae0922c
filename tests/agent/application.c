/* An application, in both C and C++, that uses all of the agent's API unless PLAIN is defined. */
#include <stdint.h>

#ifdef PLAIN
#define AGENT(...)
#else
#include "pmu_bridge.h"
#define AGENT(...) __VA_ARGS__
#endif

#ifdef CORE_ALONE
#define PARTS(...)
#else
#define PARTS AGENT
#endif

#ifdef __cplusplus
#define ZEROS {}
#else
#define ZEROS {0}
#endif

static volatile uint32_t device;

AGENT(
    static pmub_agent_t agent;
    static pmub_layer_t layers[8];
    static uint32_t counts[] = {1000};
    static struct {
        uint32_t number_of_layers, *mac_count_map, *output_magnitudes;
        uint32_t *stride_h, *stride_w, *dilation_h, *dilation_w;
        const char **mac_compute_string, **output_shapes, **filter_shapes;
    } macs = {1, counts, 0, 0, 0, 0, 0, 0, 0, 0};
)

PARTS(
    static void use_the_parts(pmub_event_t event) {
        static const char *const values[] = {"key", "value", 0};
        pmub_reading_t reading;
        pmub_keep_snapshots(&agent, true);
        pmub_inference_begin(&agent);
        pmub_begin_span(&agent, "features");
        pmub_inference_end(&agent, 0);
        if (pmub_read_event(&agent, 0, &reading)) device = reading.ticks;
        pmub_report_event(&agent, "a", 0);
        pmub_report_op_event(&agent, "b", 0, 0, 0);
        pmub_report_delegate_event(&agent, "c", PMUB_SOURCE_GPU, 0);
        pmub_report_delegate_op_event(&agent, "d", 0, 0, PMUB_SOURCE_GPU, 0);
        pmub_report_settings(&agent, "e", values);
        pmub_report_delegate_settings(&agent, "f", PMUB_SOURCE_GPU, values);
        pmub_log(&agent, PMUB_INFO, "g");
        pmub_add_event(&agent, "NPU", PMUB_OPERATION(0, 1), 2, 1, "h", 1);
        if (pmub_wants_tensors(&agent)) {
            pmub_tensor_t tensor = ZEROS;
            tensor.size = device;
            pmub_offer_tensor(&agent, event, &tensor);
        }
    }
)

static int32_t invoke(void *context) {
    (void)context;
    AGENT(const pmub_event_t event = pmub_begin(&agent, "ADD");)
    device = device + 1;
    AGENT(pmub_end(&agent, event);)
    PARTS(use_the_parts(event);)
    return 0;
}

AGENT(
    static int read_byte(void *context) { return (void)context, (int)device; }

    static pmub_error_t start_agent(void) {
        pmub_config_t config = ZEROS;
        config.invoke = invoke;
        config.read = read_byte;
        config.layers = layers;
        config.capacity = 8;
        config.model = "model";
        config.table = PMUB_LAYER_TABLE(macs);
        config.counters = config.clock_hz ? pmub_counters_pmu() : pmub_counters_m4();
        const pmub_error_t error = pmub_init(&agent, &config);
        pmub_set_enabled(&agent, true);
        return error ? error : pmub_set_property(&agent, "key", "value");
    }
)

int main(void) {
    AGENT(if (start_agent() != PMUB_OK) return 1;)
    for (;;) {
        invoke(0);
        AGENT(if (pmub_poll(&agent)) device = 0;)
    }
}
