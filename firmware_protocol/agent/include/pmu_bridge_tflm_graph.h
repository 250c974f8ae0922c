/* What the TFLM adapter reads from inside an interpreter. Include pmu_bridge_tflm.h instead. */
#ifndef PMU_BRIDGE_TFLM_GRAPH_H
#define PMU_BRIDGE_TFLM_GRAPH_H

#include "pmu_bridge.h"
#include "tensorflow/lite/micro/micro_interpreter.h"

namespace pmub {
namespace detail {

/* TFLM's public ways to a tensor need `preserve_all_tensors`, or spare room in the arena. So we
 * read three private members, which C++ lets an explicit instantiation name.
 */
inline tflite::MicroInterpreterGraph &TflmGraph(tflite::MicroInterpreter &);
inline const tflite::SubGraph &TflmMain(tflite::MicroInterpreter &);
inline bool TflmIsAllocated(tflite::MicroInterpreter &);

template <tflite::MicroInterpreterGraph tflite::MicroInterpreter::*graph,
          const tflite::Model *tflite::MicroInterpreter::*model,
          bool tflite::MicroInterpreter::*allocated>
struct TflmMembers {
    friend tflite::MicroInterpreterGraph &TflmGraph(tflite::MicroInterpreter &interpreter) {
        return interpreter.*graph;
    }
    friend const tflite::SubGraph &TflmMain(tflite::MicroInterpreter &interpreter) {
        return *(interpreter.*model)->subgraphs()->Get(0);
    }
    friend bool TflmIsAllocated(tflite::MicroInterpreter &interpreter) {
        return interpreter.*allocated;
    }
};
template struct TflmMembers<&tflite::MicroInterpreter::graph_, &tflite::MicroInterpreter::model_,
                            &tflite::MicroInterpreter::tensors_allocated_>;

struct TflmType {
    const char *name;
    uint32_t bytes; /* 0 for one that holds no plain numbers, such as a resource */
};

inline TflmType TflmTypeOf(const tflite::Tensor &tensor) {
    /* In the order of the schema's TensorType, which files fix for good. */
    static const TflmType types[] = {
        {"float32", 4}, {"float16", 2},     {"int32", 4},  {"uint8", 1},     {"int64", 8},
        {"string", 0},  {"bool", 1},        {"int16", 2},  {"complex64", 8}, {"int8", 1},
        {"float64", 8}, {"complex128", 16}, {"uint64", 8}, {"resource", 0},  {"variant", 0},
        {"uint32", 4},  {"uint16", 2}};
    const uint32_t code = static_cast<uint32_t>(tensor.type());
    return code < sizeof types / sizeof *types ? types[code] : TflmType{"other", 0};
}

/* Of the model's first input, or its first output. */
inline const char *TflmFirstType(tflite::MicroInterpreter &interpreter, bool of_input) {
    const tflite::SubGraph &main = TflmMain(interpreter);
    const auto *indexes = of_input ? main.inputs() : main.outputs();
    if (!indexes || !indexes->size()) return "none";
    return TflmTypeOf(*main.tensors()->Get(static_cast<uint32_t>(indexes->Get(0)))).name;
}

/* Describes a tensor of the main subgraph, in a zeroed `tensor`. */
inline bool TflmTensor(tflite::MicroInterpreter &interpreter, int32_t index, pmub_tensor_t *tensor) {
    if (index < 0 || !TflmIsAllocated(interpreter)) return false;
    const auto &stored = *TflmMain(interpreter).tensors()->Get(static_cast<uint32_t>(index));
    const TfLiteEvalTensor &live = TflmGraph(interpreter).GetAllocations()[0].tensors[index];
    const TflmType type = TflmTypeOf(stored);
    tensor->data = live.data.data;
    tensor->type = type.name;
    tensor->size = type.bytes;
    tensor->rank = static_cast<uint32_t>(live.dims->size);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (axis < PMUB_MAX_RANK) tensor->shape[axis] = live.dims->data[axis];
        tensor->size *= static_cast<uint32_t>(live.dims->data[axis]);
    }
    const auto *quantization = stored.quantization();
    if (quantization && quantization->scale() && quantization->scale()->size() == 1 &&
        quantization->zero_point() && quantization->zero_point()->size() == 1) {
        tensor->scale = quantization->scale()->Get(0);
        tensor->zero_point = static_cast<int32_t>(quantization->zero_point()->Get(0));
    }
    return type.bytes && (tensor->data || !tensor->size);
}

inline bool TflmInput(tflite::MicroInterpreter &interpreter, pmub_tensor_t *tensor) {
    const auto *inputs = TflmMain(interpreter).inputs();
    return inputs && inputs->size() && TflmTensor(interpreter, inputs->Get(0), tensor);
}

inline void TflmOfferOutputs(tflite::MicroInterpreter &interpreter, int32_t index,
                             pmub_agent_t *agent, pmub_event_t event) {
    const auto *outputs =
        TflmMain(interpreter).operators()->Get(static_cast<uint32_t>(index))->outputs();
    for (uint32_t n = 0; outputs && n < outputs->size(); n++) {
        pmub_tensor_t tensor = {};
        /* The host numbers outputs as they come, so none may follow one that is left out. */
        if (!TflmTensor(interpreter, outputs->Get(n), &tensor)) return;
        pmub_offer_tensor(agent, event, &tensor);
    }
}

} // namespace detail
} // namespace pmub

#endif
