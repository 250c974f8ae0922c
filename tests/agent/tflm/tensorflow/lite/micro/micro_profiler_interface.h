/* A stand-in for TFLM's header of this name. */
#pragma once

#include <stdint.h>

namespace tflite {

struct MicroProfilerInterface {
    virtual ~MicroProfilerInterface() {}
    virtual uint32_t BeginEvent(const char *) = 0;
    virtual void EndEvent(uint32_t) = 0;
};

} // namespace tflite
