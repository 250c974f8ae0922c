/* Plain int8 kernels. */
#ifndef KERNELS_H
#define KERNELS_H

#include <stdint.h>

/* A square image, with the channel varying fastest. A real value is scale * (data - zero_point). */
typedef struct {
    int8_t *data;
    int side, channels, zero_point;
    float scale;
    int rank; /* 4 for an image, or 2 for a vector, whose side is 1 */
} tensor_t;

#define MOST_CHANNELS 16
#define MOST_WEIGHTS 256

typedef struct {
    int8_t weights[MOST_WEIGHTS]; /* by output channel, row, column and input channel */
    int32_t bias[MOST_CHANNELS];
    int32_t multiplier[MOST_CHANNELS]; /* each output channel's rescaling, in Q31 */
} parameters_t;

typedef struct layer {
    const char *tag;
    void (*kernel)(const struct layer *layer);
    const tensor_t *input, *output;
    parameters_t *parameters;
    int filter_side, stride;
    int shift; /* after the multiplier, to the right */
} layer_t;

void conv(const layer_t *layer);
void depthwise_conv(const layer_t *layer);
void average_pool(const layer_t *layer); /* over the whole image */
void fully_connected(const layer_t *layer);
void softmax(const layer_t *layer); /* from a scale of 1/16 to one of 1/256 */

#endif
