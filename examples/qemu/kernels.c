#include "kernels.h"

static int8_t saturate(int32_t value) {
    return (int8_t)(value < INT8_MIN ? INT8_MIN : value > INT8_MAX ? INT8_MAX : value);
}

/* Where the output's zero point is -128, saturating is also the ReLU. */
static int8_t requantize(const layer_t *layer, int channel, int32_t sum) {
    const parameters_t *parameters = layer->parameters;
    const int shift = 31 + layer->shift;
    const int64_t product =
        (int64_t)(sum + parameters->bias[channel]) * parameters->multiplier[channel];
    const int32_t rounded = (int32_t)((product + ((int64_t)1 << (shift - 1))) >> shift);
    return saturate(rounded + layer->output->zero_point);
}

static int32_t dot(const int8_t *values, int zero_point, const int8_t *weights, int count) {
    int32_t sum = 0;
    for (int n = 0; n < count; n++) sum += (values[n] - zero_point) * weights[n];
    return sum;
}

/* One filter at one output position, over `depth` input channels from `first`. Pads with zeros. */
static int32_t filter_at(const layer_t *layer, int position, int channel, int first, int depth) {
    const tensor_t *input = layer->input;
    const int side = layer->filter_side;
    const int top = position / layer->output->side * layer->stride - side / 2;
    const int left = position % layer->output->side * layer->stride - side / 2;
    const int8_t *weights = &layer->parameters->weights[channel * side * side * depth];
    int32_t sum = 0;
    for (int y = top; y < top + side; y++) {
        for (int x = left; x < left + side; x++, weights += depth) {
            if (y < 0 || y >= input->side || x < 0 || x >= input->side) continue;
            const int8_t *pixel = &input->data[(y * input->side + x) * input->channels];
            sum += dot(pixel + first, input->zero_point, weights, depth);
        }
    }
    return sum;
}

void conv(const layer_t *layer) {
    const tensor_t *output = layer->output;
    int8_t *next = output->data;
    for (int position = 0; position < output->side * output->side; position++) {
        for (int channel = 0; channel < output->channels; channel++) {
            const int32_t sum = filter_at(layer, position, channel, 0, layer->input->channels);
            *next++ = requantize(layer, channel, sum);
        }
    }
}

void depthwise_conv(const layer_t *layer) {
    const tensor_t *output = layer->output;
    int8_t *next = output->data;
    for (int position = 0; position < output->side * output->side; position++) {
        for (int channel = 0; channel < output->channels; channel++) {
            int32_t sum = filter_at(layer, position, channel, channel, 1);
#ifdef PLANT_SLOWDOWN /* for a gate to catch: the same output, a little later */
            for (volatile int wait = 0; wait < 4; wait++) continue;
#endif
#ifdef PLANT_FAULT /* for `pmu-bridge compare` to find: the last channel reads its neighbour */
            if (channel == output->channels - 1) {
                sum = filter_at(layer, position, channel, channel - 1, 1);
            }
#endif
            *next++ = requantize(layer, channel, sum);
        }
    }
}

void average_pool(const layer_t *layer) {
    const tensor_t *input = layer->input, *output = layer->output;
    const int pixels = input->side * input->side;
    for (int channel = 0; channel < input->channels; channel++) {
        int32_t sum = 0;
        for (int pixel = 0; pixel < pixels; pixel++) {
            sum += input->data[pixel * input->channels + channel] - input->zero_point;
        }
        output->data[channel] = saturate((sum + pixels / 2) / pixels + output->zero_point);
    }
}

void fully_connected(const layer_t *layer) {
    const tensor_t *input = layer->input;
    for (int channel = 0; channel < layer->output->channels; channel++) {
        const int8_t *weights = &layer->parameters->weights[channel * input->channels];
        const int32_t sum = dot(input->data, input->zero_point, weights, input->channels);
        layer->output->data[channel] = requantize(layer, channel, sum);
    }
}

/* exp(-steps / 16) in Q16. */
static uint32_t decay(int steps) {
    const uint32_t one_step = 61565;
    uint32_t value = 1u << 16;
    while (steps--) value = value * one_step >> 16;
    return value;
}

void softmax(const layer_t *layer) {
    const int8_t *logits = layer->input->data;
    const int count = layer->input->channels;
    int largest = INT8_MIN;
    uint32_t shares[MOST_CHANNELS], total = 0;
    for (int n = 0; n < count; n++) largest = logits[n] > largest ? logits[n] : largest;
    for (int n = 0; n < count; n++) total += shares[n] = decay(largest - logits[n]);
    for (int n = 0; n < count; n++) {
        const int32_t share = (int32_t)((256 * shares[n] + total / 2) / total);
        layer->output->data[n] = saturate(share + layer->output->zero_point);
    }
}
