/* application MODE: uses the adapter as firmware would, around a method that calls the tracer in
 * the order that ExecuTorch does. MODE is plain, loops, fails, wrong-clock or long-name.
 */
#include <string.h>

#include "adapter_board.h"
#include "pmu_bridge_executorch.h"

namespace et = executorch::runtime;
using executorch::aten::Tensor;

static const char *mode;
static bool is(const char *name) { return !strcmp(mode, name); }

/* Four of ExecuTorch's ticks to one of the agent's. */
et_timestamp_t et::pal_current_ticks() { return ticks * et_timestamp_t{4}; }
et_tick_ratio_t et::pal_ticks_to_ns_multiplier() { return {is("wrong-clock") ? 1u : 250u, 1}; }

struct Method {
    size_t inputs_size() const { return 1; }
    et::EValue get_input(size_t) const { return {{&tensor, 1}}; }

    et::Error execute() {
        if (!hooks) return et::Error::Ok;
        const auto whole = hooks->start_profiling("Method::execute");
        Instruction(3, "OPERATOR_CALL", &Method::Kernel);
        Instruction(4, "DELEGATE_CALL", &Method::Delegate);
        hooks->end_profiling(whole);
        hooks->log_evalue(get_input(0), et::LoggedEValueType::kProgramOutput);
        return static_cast<et::Error>(is("fails") ? 18 : 0);
    }

    void Instruction(uint32_t index, const char *name, void (Method::*work)()) {
        hooks->chain_id_ = 1;
        hooks->debug_handle_ = index;
        const auto entry = hooks->start_profiling(name);
        (this->*work)();
        hooks->end_profiling(entry);
        hooks->chain_id_ = et::kUnsetChainId;
    }

    void Kernel() {
        const auto entry = hooks->start_profiling("native_call_neg.out");
        for (int8_t &each : numbers) each = static_cast<int8_t>(-each);
        if (hooks->event_tracer_debug_level_ != et::EventTracerDebugLogLevel::kNoLogging) {
            hooks->log_evalue(get_input(0), et::LoggedEValueType::kIntermediateOutput);
        }
        hooks->end_profiling(entry);
    }

    void Delegate() {
        char name[2048] = "copy";
        hooks->end_profiling_delegate(hooks->start_profiling_delegate(name, -1), "\x01", 1);

        const et_timestamp_t start = et::pal_current_ticks();
        ticks += 500;
        strcpy(name, "npu");
        if (is("long-name")) memset(name, 'n', sizeof name - 1);
        hooks->log_profiling_delegate(name, -1, start, start + 4 * 300, "\xab\xcd", 2);
        hooks->log_intermediate_output_delegate(name, -1, Tensor{numbers, {1, 2}, {1, 0}});
        hooks->log_profiling_delegate(nullptr, 17, start + 4 * 300, start + 4 * 500, nullptr, 0);
        hooks->log_intermediate_output_delegate("count", -1, 7);
        strcpy(name, "gone");
    }

    et::EventTracer *hooks;
    int8_t numbers[2] = {};
    Tensor tensor = {numbers, {1, 2}, {0, 1}};
};

static pmub_agent_t agent;
static pmub_layer_t layers[8];
static pmub::ExecuTorchTracer tracer(&agent);

int main(int, char **arguments) {
    mode = arguments[1];
    Method method = {&tracer};
    tracer.Invoke(method); /* before the agent is set up */

    pmub_config_t config = board_config(layers);
    tracer.Attach(method, config);
    if (pmub_init(&agent, &config) || tracer.Describe()) return 1;
    for (;;) {
        pmub_poll(&agent);
        if (is("loops")) tracer.Invoke(method);
    }
}
