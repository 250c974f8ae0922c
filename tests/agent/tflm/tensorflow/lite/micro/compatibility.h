/* A stand-in for TFLM's header of this name. */
#pragma once

#define TF_LITE_REMOVE_VIRTUAL_DELETE static void operator delete(void *) {}
