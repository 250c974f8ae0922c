/* Connects the agent to TensorFlow Lite for Microcontrollers. Header only; C++11 or later.
 *
 *     static pmub::TflmProfiler profiler(&agent);
 *     static tflite::MicroInterpreter interpreter(model, resolver, arena, size, nullptr, &profiler);
 *     interpreter.AllocateTensors();
 *     profiler.Attach(interpreter, config);
 *     pmub_init(&agent, &config);
 *     profiler.Describe();
 *     ...
 *     profiler.Invoke(interpreter); // in place of interpreter.Invoke(), for live recording
 *
 * Define PMUB_TFLM_VARIANT as "release-with-logs" or "debug" to say in results how the library was
 * built. Results from "debug" carry a warning.
 */
#ifndef PMU_BRIDGE_TFLM_H
#define PMU_BRIDGE_TFLM_H

#include "pmu_bridge.h"
#include "pmu_bridge_decimal.h"
#include "tensorflow/lite/micro/compatibility.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_profiler_interface.h"

#if defined(TF_LITE_STRIP_ERROR_STRINGS) && !defined(PMUB_DISABLE)
#error "TF_LITE_STRIP_ERROR_STRINGS removes TFLM's profiling hooks. Use its release_with_logs build."
#endif

#define PMUB_TFLM_READS_GRAPH (PMUB_TELEMETRY || PMUB_SYMBOLS || PMUB_TENSORS)
#if PMUB_TFLM_READS_GRAPH
#include "pmu_bridge_tflm_graph.h"
#endif

namespace pmub {

#ifndef PMUB_DISABLE

class TflmProfiler final : public tflite::MicroProfilerInterface {
  public:
    explicit TflmProfiler(pmub_agent_t *agent) : agent_(agent) {}

    /* A layer's time runs from pmub_begin to pmub_end, so all other work comes before them. */
    uint32_t BeginEvent(const char *tag) override {
#if PMUB_TFLM_READS_GRAPH
        if (running_) return BeginOperator(tag);
#endif
        return pmub_begin(agent_, tag);
    }
    void EndEvent(uint32_t event) override { pmub_end(agent_, event); }

    /* Sets the config's `invoke`, `input` and `invoke_context`. Call it before pmub_init, and after
     * AllocateTensors has succeeded: until then the interpreter understates its use of the arena.
     */
    void Attach(tflite::MicroInterpreter &interpreter, pmub_config_t &config) {
        interpreter_ = &interpreter;
        config.invoke = InvokeForHost;
        config.invoke_context = this;
#if PMUB_TENSORS
        config.input = [](void *self, pmub_tensor_t *tensor) {
            return detail::TflmInput(*static_cast<TflmProfiler *>(self)->interpreter_, tensor);
        };
#endif
        arena_used_ = digits_.Format(static_cast<uint32_t>(interpreter.arena_used_bytes()));
    }

    /* Sets the properties runtime, variant and arena_used (in bytes), and reports the settings.
     * Call it after pmub_init.
     */
    pmub_error_t Describe() {
        pmub_error_t error = pmub_set_property(agent_, "runtime", "tflm");
#ifdef PMUB_TFLM_VARIANT
        if (!error) error = pmub_set_property(agent_, "variant", PMUB_TFLM_VARIANT);
#endif
        if (error || !interpreter_) return error;
        error = pmub_set_property(agent_, "arena_used", arena_used_);
        return error ? error : ReportSettings();
    }

    /* The application's own inference, which the host can record. Gives the interpreter's status. */
    TfLiteStatus Invoke(tflite::MicroInterpreter &interpreter) {
        pmub_inference_begin(agent_);
        const TfLiteStatus status = Run(interpreter);
        pmub_inference_end(agent_, Fault(status));
        ReportChange(Fault(status));
        return status;
    }

    TF_LITE_REMOVE_VIRTUAL_DELETE

  private:
    static int32_t Fault(int32_t status) {
        /* kTfLiteAbort: a streaming model stops early, on purpose, until it has enough input. */
        const int32_t stopped_early = 15;
        return status == stopped_early ? 0 : status;
    }

    static int32_t InvokeForHost(void *context) {
        TflmProfiler *self = static_cast<TflmProfiler *>(context);
        const int32_t fault = Fault(self->Run(*self->interpreter_));
        self->ReportChange(fault);
        return fault;
    }

    pmub_agent_t *agent_;
    tflite::MicroInterpreter *interpreter_ = nullptr;
    const char *arena_used_ = nullptr;
    detail::Decimal digits_;

#if PMUB_TFLM_READS_GRAPH
    TfLiteStatus Run(tflite::MicroInterpreter &interpreter) {
        running_ = &interpreter;
        operator_ = -1;
        const TfLiteStatus status = interpreter.Invoke();
        if (status == kTfLiteOk) OfferOutputs();
        running_ = nullptr;
        return status;
    }

    uint32_t BeginOperator(const char *tag) {
        tflite::MicroInterpreterGraph &graph = detail::TflmGraph(*running_);
        const int32_t subgraph = graph.GetCurrentSubgraphIndex();
        const int32_t index = graph.GetCurrentOperatorIndex();
        const uint32_t operation = PMUB_OPERATION(subgraph, index);
        if ((PMUB_TELEMETRY || PMUB_TENSORS) && subgraph == 0 && index != operator_) {
            OfferOutputs();
            operator_ = index;
#if PMUB_TELEMETRY
            tag_ = tag;
#endif
#if PMUB_TENSORS
            if (pmub_wants_tensors(agent_)) return event_ = pmub_begin_at(agent_, tag, operation);
#endif
        }
        return pmub_begin_at(agent_, tag, operation);
    }

    /* EndEvent comes even if the operator stopped short. Only what follows shows that it did not. */
    void OfferOutputs() {
#if PMUB_TENSORS
        if (pmub_wants_tensors(agent_) && operator_ >= 0) {
            detail::TflmOfferOutputs(*running_, operator_, agent_, event_);
        }
#endif
    }

    /* Null for an inference that the adapter did not start, which may be another interpreter's. */
    tflite::MicroInterpreter *running_ = nullptr;
    int32_t operator_ = 0; /* the last of the main subgraph to begin, or -1 */
#else
    TfLiteStatus Run(tflite::MicroInterpreter &interpreter) { return interpreter.Invoke(); }
#endif

#if PMUB_TENSORS
    pmub_event_t event_ = PMUB_NO_EVENT; /* of `operator_` */
#endif

#if PMUB_TELEMETRY
    pmub_error_t ReportSettings() {
        const char **next = settings_;
        *next++ = "arena_used", *next++ = arena_used_;
        *next++ = "input_type", *next++ = detail::TflmFirstType(*interpreter_, true);
        *next++ = "output_type", *next++ = detail::TflmFirstType(*interpreter_, false);
#ifdef PMUB_TFLM_VARIANT
        *next++ = "variant", *next++ = PMUB_TFLM_VARIANT;
#endif
        has_reported_ = false; /* an agent hears nothing before pmub_init */
        return pmub_report_settings(agent_, "tflm", settings_);
    }

    void ReportChange(int32_t fault) {
        const int32_t failed = fault ? operator_ : -1;
        if (has_reported_ && fault == reported_fault_ && failed == reported_operator_) return;
        has_reported_ = true;
        reported_fault_ = fault;
        reported_operator_ = failed;
        if (failed >= 0) pmub_report_op_event(agent_, tag_, failed, 0, fault);
        pmub_report_event(agent_, "Invoke", fault);
    }

    const char *tag_ = nullptr; /* of `operator_` */
    const char *settings_[2 * 4 + 1] = {};
    bool has_reported_ = false;
    int32_t reported_fault_ = 0;
    int32_t reported_operator_ = 0;
#else
    pmub_error_t ReportSettings() { return PMUB_OK; }
    void ReportChange(int32_t) {}
#endif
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
    TfLiteStatus Invoke(tflite::MicroInterpreter &interpreter) { return interpreter.Invoke(); }
};

#endif

} // namespace pmub

#endif
