#include "network.h"

#ifndef NETWORK_SEED
#define NETWORK_SEED 1
#endif

#define TENSOR(side, channels, zero_point, scale, rank) \
    {(int8_t[(side) * (side) * (channels)]){0}, side, channels, zero_point, scale, rank}

static const tensor_t image = TENSOR(16, 3, -3, 1.0f / 128, 4);
static const tensor_t edges = TENSOR(8, 8, -128, 1.0f / 32, 4);
static const tensor_t filtered = TENSOR(8, 8, -128, 1.0f / 32, 4);
static const tensor_t features = TENSOR(8, 16, -128, 1.0f / 32, 4);
static const tensor_t pooled = TENSOR(1, 16, -128, 1.0f / 32, 4);
static const tensor_t logits = TENSOR(1, NETWORK_CLASSES, 5, 1.0f / 16, 2);
static const tensor_t scores = TENSOR(1, NETWORK_CLASSES, -128, 1.0f / 256, 2);

static parameters_t parameters[4];

const layer_t network_layers[NETWORK_LAYERS] = {
    /* tag, kernel, input, output, parameters, filter side, stride, shift */
    {"CONV_2D", conv, &image, &edges, &parameters[0], 3, 2, 8},
    {"DEPTHWISE_CONV_2D", depthwise_conv, &edges, &filtered, &parameters[1], 3, 1, 7},
    {"CONV_2D", conv, &filtered, &features, &parameters[2], 1, 1, 7},
    {"AVERAGE_POOL_2D", average_pool, &features, &pooled, NULL, 0, 0, 0},
    {"FULLY_CONNECTED", fully_connected, &pooled, &logits, &parameters[3], 0, 0, 9},
    {"SOFTMAX", softmax, &logits, &scores, NULL, 0, 0, 0},
};

const pmub_layer_table_t network_table = {
    .count = NETWORK_LAYERS,
    .macs = (const uint32_t[]){3*3*8*8*3*8, 3*3*8*8*8, 1*1*8*8*8*16, 0, 16*10, 0},
    .mac_equations = (const char *const[]){"3*3*8*8*3*8", "3*3*8*8*8", "1*1*8*8*8*16", "0",
                                           "16*10", "0"},
    .output_shapes = (const char *const[]){"1*8*8*8", "1*8*8*8", "1*8*8*16", "1*1*1*16", "1*10",
                                           "1*10"},
};

const pmub_symbol_t network_symbols[NETWORK_LAYERS] = {
    {PMUB_OPERATION(0, 0), "stem/conv"},       {PMUB_OPERATION(0, 1), "block/depthwise"},
    {PMUB_OPERATION(0, 2), "block/pointwise"}, {PMUB_OPERATION(0, 3), "head/pool"},
    {PMUB_OPERATION(0, 4), "head/dense"},      {PMUB_OPERATION(0, 5), "head/softmax"},
};

/* A linear congruential generator's top byte, from -128 to 127. */
static int32_t draw(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return (int32_t)(*state >> 24) - 128;
}

void network_init(void) {
    uint32_t state = NETWORK_SEED;
    for (size_t n = 0; n < sizeof parameters / sizeof *parameters; n++) {
        parameters_t *each = &parameters[n];
        for (int at = 0; at < MOST_WEIGHTS; at++) each->weights[at] = (int8_t)draw(&state);
        for (int at = 0; at < MOST_CHANNELS; at++) each->bias[at] = 16 * draw(&state);
        for (int at = 0; at < MOST_CHANNELS; at++) {
            each->multiplier[at] = (384 + draw(&state)) * (1 << 22); /* from 0.5 to 1 */
        }
    }
}

void network_fill_input(void) {
    uint32_t state = 0;
    for (int at = 0; at < image.side * image.side * image.channels; at++) {
        image.data[at] = (int8_t)draw(&state);
    }
}
