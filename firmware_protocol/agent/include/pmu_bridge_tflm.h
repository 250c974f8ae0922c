/* Connects the agent to TensorFlow Lite for Microcontrollers. Header only; C++11 or later.
 *
 *     static pmub::TflmProfiler profiler(&agent);
 *     static tflite::MicroInterpreter interpreter(model, resolver, arena, size, nullptr, &profiler);
 *     interpreter.AllocateTensors();
 *     profiler.Attach(interpreter, config);
 *     pmub_init(&agent, &config);
 *     profiler.Describe();
 *
 * Define PMUB_TFLM_VARIANT as "release-with-logs" or "debug" to say in results how the library was
 * built. Results from "debug" carry a warning.
 */
#ifndef PMU_BRIDGE_TFLM_H
#define PMU_BRIDGE_TFLM_H

#include "pmu_bridge.h"
#include "tensorflow/lite/micro/compatibility.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_profiler_interface.h"

#if defined(TF_LITE_STRIP_ERROR_STRINGS) && !defined(PMUB_DISABLE)
#error "TF_LITE_STRIP_ERROR_STRINGS removes TFLM's profiling hooks. Use its release_with_logs build."
#endif

namespace pmub {

#ifndef PMUB_DISABLE

class TflmProfiler final : public tflite::MicroProfilerInterface {
  public:
    explicit TflmProfiler(pmub_agent_t *agent) : agent_(agent) {}

    uint32_t BeginEvent(const char *tag) override { return pmub_begin(agent_, tag); }
    void EndEvent(uint32_t event) override { pmub_end(agent_, event); }

    /* Sets the config's `invoke`. Call it before pmub_init, and after AllocateTensors has
     * succeeded: until then the interpreter understates its use of the arena.
     */
    void Attach(tflite::MicroInterpreter &interpreter, pmub_config_t &config) {
        config.invoke = Invoke;
        config.invoke_context = &interpreter;
        char *digit = digits_ + sizeof digits_ - 1;
        uint32_t rest = static_cast<uint32_t>(interpreter.arena_used_bytes());
        do {
            *--digit = static_cast<char>('0' + rest % 10);
        } while (rest /= 10);
        arena_used_ = digit;
    }

    /* Sets the properties runtime, variant and arena_used (in bytes). Call it after pmub_init. */
    pmub_error_t Describe() {
        pmub_error_t error = pmub_set_property(agent_, "runtime", "tflm");
#ifdef PMUB_TFLM_VARIANT
        if (!error) error = pmub_set_property(agent_, "variant", PMUB_TFLM_VARIANT);
#endif
        if (!error && arena_used_) error = pmub_set_property(agent_, "arena_used", arena_used_);
        return error;
    }

    TF_LITE_REMOVE_VIRTUAL_DELETE

  private:
    static int32_t Invoke(void *interpreter) {
        /* kTfLiteAbort: a streaming model stops early, on purpose, until it has enough input. */
        const int32_t stopped_early = 15;
        const int32_t status = static_cast<tflite::MicroInterpreter *>(interpreter)->Invoke();
        return status == stopped_early ? 0 : status;
    }

    pmub_agent_t *agent_;
    const char *arena_used_ = nullptr;
    char digits_[sizeof "4294967295"] = {};
};

#else

class TflmProfiler final {
  public:
    constexpr explicit TflmProfiler(pmub_agent_t *) {}

    /* `&profiler` gives the interpreter no profiler, so nothing refers to this object. */
    constexpr tflite::MicroProfilerInterface *operator&() const { return nullptr; }

    uint32_t BeginEvent(const char *) { return PMUB_NO_EVENT; }
    void EndEvent(uint32_t) {}
    void Attach(tflite::MicroInterpreter &, pmub_config_t &) {}
    pmub_error_t Describe() { return PMUB_OK; }
};

#endif

} // namespace pmub

#endif
