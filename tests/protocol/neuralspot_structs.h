/* The members of neuralSPOT's profiler structs, for a compiler to lay out. */
#include <stdbool.h>
#include <stdint.h>

typedef struct { uint32_t counterValue[8]; } ns_pmu_counters_t;
typedef struct { uint32_t cyccnt, cpicnt, exccnt, sleepcnt, lsucnt, foldcnt; } ns_perf_counters_t;
typedef struct {
    uint32_t daccess, dtaglookup, dhitslookup, dhitsline;
    uint32_t iaccess, itaglookup, ihitslookup, ihitsline;
} ns_cache_dump_t;

#ifdef __ARM_ARCH_8M_MAIN__
#define COUNTERS(suffix) ns_pmu_counters_t pmu_##suffix
enum { EVENTS = 4096 };
#else
#define COUNTERS(suffix) ns_cache_dump_t cache_##suffix
enum { EVENTS = 2048 };
#endif

typedef struct {
    COUNTERS(delta);
    ns_perf_counters_t perf_delta;
    uint32_t estimated_macs, elapsed_us;
    char tag[20];
} ns_profiler_event_stats_t;

typedef struct {
    uint32_t number_of_layers;
    uint32_t *mac_count_map, *output_magnitudes, *stride_h, *stride_w, *dilation_h, *dilation_w;
    const char **mac_compute_string, **output_shapes, **filter_shapes;
} ns_perf_mac_count_t;

typedef struct {
    COUNTERS(snapshot)[EVENTS];
    ns_perf_counters_t perf_snapshot[EVENTS];
    bool has_estimated_macs;
    int number_of_layers;
    uint32_t *mac_count_map;
    const ns_perf_mac_count_t *m;
    uint32_t estimated_mac_count[EVENTS], captured_event_num;
} ns_profiler_sidecar_t;
