/* A stand-in for TFLM's header of this name. */
#pragma once

extern "C" void RegisterDebugLogCallback(void (*callback)(const char *));
