/* One image for every model: it has all of its runtime's operators, and takes the model that the
 * host has put in memory.
 */
#include "pmu_bridge_qemu.h"
#include "pmu_bridge_tflm_app.h"
#include "pmub_qemu_shared.h"
#include "runner_build.h" /* written by the host for each runtime */
#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

namespace {

/* bridge/emulator/runner.py writes this. */
struct Model {
    const uint8_t *content;
    const char *name;
    const char *sha256;
    uint32_t resource_variables;
    const pmub_symbol_t *symbols;
    uint32_t symbol_count;
    pmub_layer_table_t table;
};

alignas(16) uint8_t arena[RUNNER_ARENA_BYTES];
pmub_layer_t layers[PMUB_MAX_LAYERS];
pmub_agent_t agent;
pmub::TflmProfiler profiler(&agent);
tflite::MicroMutableOpResolver<RUNNER_OPERATOR_COUNT> resolver;
int32_t (*invoke_model)(void *);

void prepare(void *interpreter) {
    pmub::FillInputs(*static_cast<tflite::MicroInterpreter *>(interpreter));
    pmub::TflmLog::Restart("");
}

int32_t invoke(void *context) {
    const int32_t status = invoke_model(context);
    if (status) pmub_set_property(&agent, "error", pmub::TflmLog::Text());
    return status;
}

} // namespace

extern "C" int main(void) {
    pmub_config_t config = {};
    if (pmub_qemu_init(&config) != PMUB_OK) return 1;
    auto *shared = reinterpret_cast<pmub_qemu_shared_t *>(PMUB_QEMU_BASE);
    const Model &model = *reinterpret_cast<const Model *>(shared->model);
    config.layers = layers;
    config.capacity = PMUB_MAX_LAYERS;
    config.model = model.name;
    config.table = model.table;
    config.symbols = model.symbols;
    config.symbol_count = model.symbol_count;

    RUNNER_ADD_OPERATORS(resolver);
    pmub::TflmLog::Restart("");
    shared->last_words = reinterpret_cast<uintptr_t>(pmub::TflmLog::Text());
    tflite::MicroInterpreter *interpreter = pmub::SetUpModel(
        model.content, resolver, arena, sizeof arena, model.resource_variables, &profiler);
    if (!interpreter) return 1;
    profiler.Attach(*interpreter, config);
    invoke_model = config.invoke;
    config.invoke = invoke;
    config.prepare = prepare;
    config.prepare_context = interpreter;

    if (pmub_init(&agent, &config) != PMUB_OK) return 1;
    profiler.Describe();
    pmub_qemu_describe(&agent);
    pmub_set_property(&agent, "model_sha256", model.sha256);
    pmub_set_property(&agent, "library", RUNNER_LIBRARY);
    for (;;) {
        pmub_poll(&agent);
        pmub_qemu_sleep();
    }
}
