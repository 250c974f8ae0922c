/* Written by `pmu-bridge agent export --model`. */
#include "model.h"

TfLiteStatus model_add_operators(ModelResolver &resolver) {
$additions
    return kTfLiteOk;
}

pmub_layer_table_t model_layer_table() {
    pmub_layer_table_t table = {};
$table
    return table;
}

#if PMUB_SYMBOLS
void model_add_symbols(pmub_config_t &config) {
$symbols
}
#else
void model_add_symbols(pmub_config_t &) {}
#endif

/* Being const, it stays in MRAM. */
alignas(16) const uint8_t model_content[] = {
$content
};
