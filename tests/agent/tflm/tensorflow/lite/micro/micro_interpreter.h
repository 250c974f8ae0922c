/* A stand-in for TFLM's header of this name. It calls the hooks, and computes nothing. */
#pragma once

#include <stddef.h>

#include "micro_profiler_interface.h"

enum TfLiteStatus : int {};

namespace tflite {

class MicroInterpreter {
  public:
    /* The model is WHILE around ADD, then SOFTMAX. ADD returns `status`. */
    MicroInterpreter(int status, size_t arena_used, MicroProfilerInterface *profiler)
        : status_(status), arena_used_(arena_used), profiler_(profiler) {}

    size_t arena_used_bytes() const { return arena_used_; }

    TfLiteStatus Invoke() {
        const uint32_t parent = Begin("WHILE");
        End(Begin("ADD"));
        End(parent);
        if (!status_) End(Begin("SOFTMAX"));
        return static_cast<TfLiteStatus>(status_);
    }

  private:
    uint32_t Begin(const char *tag) { return profiler_ ? profiler_->BeginEvent(tag) : 0; }
    void End(uint32_t event) {
        if (profiler_) profiler_->EndEvent(event);
    }

    int status_;
    size_t arena_used_;
    MicroProfilerInterface *profiler_;
};

} // namespace tflite
