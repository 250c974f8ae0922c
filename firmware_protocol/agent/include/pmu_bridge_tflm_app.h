/* Parts of an application that exists only to have a TFLM model measured. */
#ifndef PMU_BRIDGE_TFLM_APP_H
#define PMU_BRIDGE_TFLM_APP_H

#include <string.h>

#include "pmu_bridge_tflm.h"
#include "tensorflow/lite/micro/cortex_m_generic/debug_log_callback.h"
#include "tensorflow/lite/micro/micro_resource_variable.h"

namespace pmub {

/* The same values each time. Indices and flags stay zero, and floats positive, which any operator
 * accepts.
 */
inline void FillInputs(tflite::MicroInterpreter &interpreter) {
    uint32_t state = 1;
    const auto next_byte = [&state] { return (state = state * 1664525u + 1013904223u) >> 24; };
    for (size_t index = 0; index < interpreter.inputs_size(); index++) {
        TfLiteTensor *input = interpreter.input(index);
        const TfLiteType type = input->type;
        if (type == kTfLiteFloat32) {
            for (size_t n = 0; n < input->bytes / sizeof(float); n++) {
                input->data.f[n] = static_cast<float>(next_byte() + 1) / 256;
            }
        } else if (type == kTfLiteInt8 || type == kTfLiteUInt8 || type == kTfLiteInt16) {
            for (size_t n = 0; n < input->bytes; n++) {
                input->data.uint8[n] = static_cast<uint8_t>(next_byte());
            }
        } else {
            memset(input->data.raw, 0, input->bytes);
        }
    }
}

/* The start of what TFLM has logged, on one line, to say why something failed. */
class TflmLog {
  public:
    static void Restart(const char *preface) {
        Text()[0] = '\0';
        Add(preface);
        RegisterDebugLogCallback(Add);
    }

    static char *Text() {
        static char text[kSize];
        return text;
    }

  private:
    static constexpr size_t kSize = 512;

    static void Add(const char *more) {
        char *text = Text();
        size_t size = strlen(text);
        for (; *more && size < kSize - 1; more++) {
            if (*more != '\r') text[size++] = *more == '\n' ? ' ' : *more;
        }
        text[size] = '\0';
    }
};

/* Call it once. Null if it fails, and TFLM has then logged why. */
inline tflite::MicroInterpreter *SetUpModel(const void *content,
                                            const tflite::MicroOpResolver &resolver, uint8_t *arena,
                                            size_t arena_size, uint32_t resource_variables,
                                            tflite::MicroProfilerInterface *profiler) {
    tflite::MicroAllocator *allocator = tflite::MicroAllocator::Create(arena, arena_size);
    tflite::MicroResourceVariables *variables = nullptr;
    if (resource_variables) {
        const int count = static_cast<int>(resource_variables);
        variables = tflite::MicroResourceVariables::Create(allocator, count);
        if (!variables) return nullptr;
    }
    static tflite::MicroInterpreter interpreter(tflite::GetModel(content), resolver, allocator,
                                                variables, profiler);
    return interpreter.AllocateTensors() == kTfLiteOk ? &interpreter : nullptr;
}

} // namespace pmub

#endif
