/* A stand-in for TFLM's header of this name. */
#pragma once

#include "micro_interpreter.h"

namespace tflite {

struct MicroResourceVariables {
    static MicroResourceVariables *Create(MicroAllocator *, int) { return nullptr; }
};

} // namespace tflite
