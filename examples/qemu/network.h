/* A small int8 image classifier. It is untrained: a seeded generator makes its weights and input.
 * reference.py computes the same in numpy.
 */
#ifndef NETWORK_H
#define NETWORK_H

#include "kernels.h"
#include "pmu_bridge.h"

#define NETWORK_LAYERS 6
#define NETWORK_CLASSES 10

extern const layer_t network_layers[NETWORK_LAYERS];
extern const pmub_layer_table_t network_table;
extern const pmub_symbol_t network_symbols[NETWORK_LAYERS];

void network_init(void);
void network_fill_input(void);

#endif
