/* A snapshot's rows as bit-packed columns of differences from the previous inference. */
#include "pmub_internal.h"
#ifndef PMUB_DISABLE

#define WIDTH_BITS 5
#define MOST_ROWS 255

static const pmub_row_t *held_row(const pmub_agent_t *agent, uint32_t row) {
    return &agent->config.layers[row].rows[!agent->writing];
}

static bool has_metadata(const pmub_row_t *row) {
    return PMUB_SYMBOLS && row->kind == PMUB_DELEGATE;
}

static uint32_t code(const pmub_agent_t *agent, uint32_t row, uint32_t column, bool differences) {
    uint32_t value = held_row(agent, row)->columns[column];
    if (has_metadata(held_row(agent, row)) && column >= PMUB_CYCLES) return 0;
    if (differences) value -= agent->config.layers[row].rows[agent->writing].columns[column];
    return value << 1 ^ (0u - (value >> 31));
}

static uint32_t widened(uint32_t width, uint32_t value) {
    while (width < 32 && value >> width) width++;
    return width;
}

void pmub_put_place(pmub_wire_t *wire, const pmub_row_t *row) {
    pmub_put(wire, row->kind, 1);
    pmub_put(wire, row->depth, 1);
    pmub_put_varint(wire, row->operation);
    pmub_put_string(wire, row->tag, PMUB_LONGEST_NAME);
    if (has_metadata(row)) {
        pmub_put_blob(wire, &row->columns[PMUB_FIRST_COUNTER], row->columns[PMUB_CYCLES]);
    }
}

/* `used` counts the bits taken in the frame's last byte. */
static void put_bits(pmub_wire_t *wire, uint32_t *used, uint32_t value, uint32_t width) {
    while (width) {
        if (!*used) pmub_put(wire, 0, 1);
        uint32_t step = 8 - *used < width ? 8 - *used : width;
        wire->out[wire->out_size - 1] |= (uint8_t)(value << *used);
        value >>= step;
        width -= step;
        *used = (*used + step) % 8;
    }
}

uint32_t pmub_build_piece(pmub_agent_t *agent, uint32_t request, uint32_t base, uint32_t first) {
    pmub_wire_t *wire = &agent->wire;
    const pmub_snapshot_t *held = pmub_held(agent);
    const uint32_t columns = PMUB_FIRST_COUNTER + (uint32_t)held->counters;
    const bool differences =
        agent->same_places && base && base == agent->snapshots[agent->writing].inference;

    pmub_frame(wire, PMUB_PIECE, request, agent->nonce);
    pmub_put(wire, held->run, 1);
    pmub_put_varint(wire, held->inference);
    pmub_put_varint(wire, differences ? held->inference - base : 0);
    pmub_put_varint(wire, held->elapsed);
    pmub_put_varint(wire, held->seen);
    pmub_put_varint(wire, first);
    uint8_t *count = &wire->out[wire->out_size];
    pmub_put(wire, (uint32_t)held->counters << 8, 2);

    /* Take rows while they fit. The largest row fits alone. */
    uint8_t widths[PMUB_COLUMNS] = {0};
    uint32_t end = first;
    for (; end < pmub_row_count(agent, held) && end - first < MOST_ROWS; end++) {
        uint8_t wider[PMUB_COLUMNS] = {0};
        uint32_t bits = 0;
        for (uint32_t column = 0; column < columns; column++) {
            wider[column] = (uint8_t)widened(widths[column], code(agent, end, column, differences));
            bits += 1 + (wider[column] ? WIDTH_BITS + wider[column] * (end - first + 1) : 0);
        }
        uint16_t size_without = wire->out_size;
        if (!differences) pmub_put_place(wire, held_row(agent, end));
        if (!pmub_fits(wire, (bits + 7) / 8)) {
            wire->out_size = size_without;
            break;
        }
        memcpy(widths, wider, sizeof widths);
    }
    *count = (uint8_t)(end - first);

    uint32_t used = 0;
    for (uint32_t column = 0; column < columns; column++) {
        uint32_t width = widths[column];
        put_bits(wire, &used, width ? 2 * width - 1 : 0, width ? 1 + WIDTH_BITS : 1);
        for (uint32_t row = first; width && row < end; row++) {
            put_bits(wire, &used, code(agent, row, column, differences), width);
        }
    }
    pmub_send(wire);
    return end;
}

#endif
