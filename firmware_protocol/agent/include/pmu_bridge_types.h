/* The agent's config and storage. Include pmu_bridge.h rather than this file. */
#ifndef PMU_BRIDGE_TYPES_H
#define PMU_BRIDGE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PMUB_MAX_LAYERS 4096
#define PMUB_MAX_COUNTERS 8
#define PMUB_MAX_PROPERTIES 16
#define PMUB_MAX_UID 16

typedef enum {
    PMUB_OK = 0,
    PMUB_ERROR_LINK,     /* `read` or `write` is missing, or the port could not start the link */
    PMUB_ERROR_TIMER,    /* `now` or `tick_hz` is missing, or the port could not start the timer */
    PMUB_ERROR_INVOKE,   /* `invoke` is missing */
    PMUB_ERROR_CAPACITY, /* `layers` is missing, or `capacity` is not 1 to PMUB_MAX_LAYERS */
    PMUB_ERROR_FULL      /* there are PMUB_MAX_PROPERTIES properties already */
} pmub_error_t;

typedef uint32_t pmub_event_t;
#define PMUB_NO_EVENT 0u

/* What is known of each layer, in the order of an inference's events. Any array may be null. */
typedef struct {
    uint32_t count;
    const uint32_t *macs;
    const uint32_t *output_magnitudes;
    const uint32_t *stride_h;
    const uint32_t *stride_w;
    const uint32_t *dilation_h;
    const uint32_t *dilation_w;
    const char *const *mac_equations;
    const char *const *output_shapes;
    const char *const *filter_shapes;
} pmub_layer_table_t;

typedef struct pmub_counters pmub_counters_t;
typedef struct pmub_layer pmub_layer_t;

/* Start from all zeros: later versions add members, and zero always means "none". */
typedef struct {
    /* The application. Required: invoke, layers, capacity. */
    int32_t (*invoke)(void *invoke_context); /* runs one inference; 0 is success */
    void *invoke_context;
    void (*prepare)(void *prepare_context); /* refills the input before each inference; untimed */
    void *prepare_context;
    pmub_layer_t *layers; /* storage for `capacity` layer events */
    uint32_t capacity;
    const char *model;
    pmub_layer_table_t table;

    /* The link. Required: read, write. None of these may wait. */
    void *port_context;
    int (*read)(void *port_context); /* the next byte, or -1 */
    size_t (*write)(void *port_context, const uint8_t *data, size_t size); /* how many it took */
    bool (*flush)(void *port_context); /* pushes bytes out; true once the last one has left */
    void (*quiet)(void *port_context, bool on); /* pauses the link's interrupts for an inference */

    /* The chip. Required: now, tick_hz. */
    uint32_t (*now)(void *port_context); /* counts up; a layer must be shorter than one wrap */
    uint32_t tick_hz;
    uint32_t tick_wrap; /* `now` counts modulo this; 0 for 2^32 */
    void (*mask_interrupts)(void *port_context, bool on); /* lets a job ask for that */
    const pmub_counters_t *counters;
    void (*read_cache)(uint32_t counts[8]); /* free-running, in the order of ns_cache_dump_t */
    uint32_t clock_hz;
    const char *chip;
    uint8_t uid[PMUB_MAX_UID];
    uint8_t uid_size;
    uintptr_t image_start; /* the linked code and constants, whose hash is the build id */
    uintptr_t image_end;
    bool simulated; /* an emulator or a host build: marks every result */
} pmub_config_t;

/* The rest is private. It is here so that the application can own the memory. */

#define PMUB_COLUMNS (4 + PMUB_MAX_COUNTERS)
#define PMUB_FRAME_SIZE 256
#define PMUB_REQUEST_SIZE 64

typedef struct {
    const char *tag;
    uint32_t operation;
    uint16_t parent; /* its event, or PMUB_NO_EVENT */
    uint8_t depth;
    uint8_t kind;
    uint32_t columns[PMUB_COLUMNS];
} pmub_row_t;

struct pmub_layer {
    pmub_row_t rows[2]; /* one for each snapshot */
};

typedef struct {
    uint32_t inference; /* 0 if the rows hold nothing */
    uint32_t seen;
    uint32_t elapsed;
    uint8_t run;
    uint8_t counters;
} pmub_snapshot_t;

typedef struct {
    uint8_t count;
    uint8_t wide;
    uint8_t slots[PMUB_MAX_COUNTERS]; /* the hardware counter of each selected event */
    uint32_t cycles;
    uint32_t cache[2][8];
} pmub_counting_t;

typedef struct {
    uint8_t number;
    uint8_t state;
    uint8_t flags;
    bool status_due;
    bool pieces_due;
    uint16_t next_row;
    uint16_t warmup, warmed;
    uint16_t count, measured;
    uint32_t base;
    int32_t invoke_status;
} pmub_run_t;

typedef struct {
    uint16_t in_size;
    bool in_escape;
    uint8_t in[PMUB_REQUEST_SIZE];
    uint16_t out_size; /* may pass the buffer's end while a frame is built: then it did not fit */
    uint16_t out_next;
    bool out_ready;
    uint8_t chunk_size, chunk_sent;
    uint8_t chunk[64];
    uint8_t out[PMUB_FRAME_SIZE];
} pmub_wire_t;

typedef struct {
    /* What the hooks touch comes first, where the shortest instructions reach it. */
    bool hooked;
    uint8_t writing; /* which snapshot the hooks fill; the other is the held one */
    bool same_places;
    bool enabled;
    pmub_row_t *open;
    pmub_event_t open_event;
    const pmub_counters_t *counters;
    bool just_begun;     /* the open layer is in its first stretch */
    uint32_t resumed_at; /* `now` at the start of the current stretch */
    uint32_t last_tick;
    uint32_t elapsed;
    uint32_t in_hooks;
    pmub_snapshot_t snapshots[2];
    pmub_counting_t counting;
    pmub_config_t config;
    uint32_t nonce;
    uint64_t build_id;
    pmub_run_t run;
    uint8_t property_count;
    const char *properties[PMUB_MAX_PROPERTIES][2];
    pmub_wire_t wire;
} pmub_agent_t;

#endif
