/* Sorts the vector (MVE, or Helium) instructions into the PMU's classes.
 *
 * An undefined encoding faults, so it does not matter which class it falls into.
 */
#include "plugin.h"

#define OTHER EVENT(MVE_INST)
#define INT (OTHER | EVENT(MVE_INT))
#define INT_MAC (INT | EVENT(MVE_INT_MAC))
#define INT_REDUCE (INT | EVENT(MVE_VREDUCE) | EVENT(MVE_VREDUCE_INT))
#define FP (OTHER | EVENT(MVE_FP))
#define FP_MAC (FP | EVENT(MVE_FP_MAC))
#define FP_REDUCE (FP | EVENT(MVE_VREDUCE) | EVENT(MVE_VREDUCE_FP))

/* Which bit gives a floating-point instruction's precision, and its value for half. */
#define HALF_IF_SET(bit) 1u << (bit), 1u << (bit)
#define HALF_IF_CLEAR(bit) 1u << (bit), 0
#define ALWAYS_HALF 0, 0
#define NOT_FP 0, 0

typedef struct {
    uint32_t mask, value;
    events_t events;
    uint32_t precision_mask, half;
} pattern_t;

/* The first that matches decides. */
static const pattern_t patterns[] = {
    {0xFFC0FFFF, 0xF000E801, OTHER, NOT_FP},             /* VCTP */
    {0xFFE01FE0, 0xEC000F00, OTHER, NOT_FP},             /* VMOV of two lanes */
    {0xFF900F10, 0xEE000B10, OTHER, NOT_FP},             /* VMOV to a lane */
    {0xFF100F10, 0xEE100B10, OTHER, NOT_FP},             /* VMOV from a lane */
    {0xFF900F10, 0xEE800B10, INT, NOT_FP},               /* VDUP */
    {0xFE200F00, 0xFC200800, FP_MAC, HALF_IF_CLEAR(20)}, /* VCMLA */
    {0xFE200F00, 0xFC000800, FP, HALF_IF_CLEAR(20)},     /* VCADD */

    /* Across a vector, into general registers. */
    {0xEFFC0F71, 0xEEEC0F00, FP_REDUCE, HALF_IF_SET(28)},   /* VMAXNMV, VMINNMV and their A forms */
    {0xEFF10F71, 0xEEE00F00, INT_REDUCE, NOT_FP},           /* VMAXV, VMINV and their A forms */
    {0xEFF31FD1, 0xEEF10F00, INT_REDUCE, NOT_FP},           /* VADDV */
    {0xEF8F1FD1, 0xEE890F00, INT_REDUCE, NOT_FP},           /* VADDLV */
    {0xEFC10F51, 0xEE800F01, INT_REDUCE, NOT_FP},           /* VABAV */
    {0xEF800E50, 0xEE800E00, INT_REDUCE | INT_MAC, NOT_FP}, /* VMLADAV and all its relatives */

    /* Comparisons and predicates. A size field of 3 marks floating point here and below. */
    {0xFFB11FFF, 0xFE310F4D, OTHER, NOT_FP},       /* VPST, VPNOT */
    {0xFFB11F51, 0xFE310F01, OTHER, NOT_FP},       /* VPSEL */
    {0xEFB10F00, 0xEE310F00, FP, HALF_IF_SET(28)}, /* VCMP, VPT */

    /* A vector and a general register. */
    {0xEFB10F70, 0xEE300F40, FP, HALF_IF_SET(28)},     /* VADD, VSUB */
    {0xEFB10F70, 0xEE310E40, FP_MAC, HALF_IF_SET(28)}, /* VFMA, VFMAS */
    {0xEFB11FF0, 0xEE310E60, FP_MAC, HALF_IF_SET(28)}, /* VMUL */
    {0xEFB11F70, 0xEE311E60, INT, NOT_FP},             /* shifts */
    {0xFF811F70, 0xFE011E60, INT, NOT_FP},             /* VBRSR */
    {0xEF800F50, 0xEE000E40, INT_MAC, NOT_FP},         /* VMUL, VMLA, VQDMULH, VQDMLAH... */
    {0xEFB10F70, 0xEE300F60, INT_MAC, NOT_FP},         /* VQDMULL */

    /* Vectors alone. The chip does not class a plain change of lane width as arithmetic. */
    {0xEFBF0FD1, 0xEEA80F40, OTHER, NOT_FP},             /* VMOVL of bytes */
    {0xEFBF0FD1, 0xEEB00F40, OTHER, NOT_FP},             /* VMOVL of halfwords */
    {0xFFB30FD1, 0xFE310E81, OTHER, NOT_FP},             /* VMOVN */
    {0xEFB10F50, 0xEE300E00, FP_MAC, HALF_IF_CLEAR(28)}, /* VCMUL */
    {0xEFBF0FD1, 0xEE3F0E01, FP, ALWAYS_HALF},           /* VCVTB, VCVTT */
    {0xEFBF0FD1, 0xEE3F0E81, FP, HALF_IF_SET(28)},       /* VMAXNMA, VMINNMA */
    {0xEFB10F51, 0xEE310E01, INT, NOT_FP},               /* VQMOVN, VMAXA, VSHLL... */
    {0xEF800F50, 0xEE000E00, INT_MAC, NOT_FP},           /* VMULH, VMULL, VQDMLADH... */
    {0xEFB10F51, 0xEE300F01, INT_MAC, NOT_FP},           /* VQDMULL */
    {0xEF000E00, 0xEE000E00, INT, NOT_FP},

    {0xFF800F10, 0xEF000910, INT_MAC, NOT_FP},         /* VMUL */
    {0xEF800F10, 0xEF000B00, INT_MAC, NOT_FP},         /* VQDMULH, VQRDMULH */
    {0xEF800E10, 0xEF000C10, FP_MAC, HALF_IF_SET(20)}, /* VFMA, VFMS, VMUL */
    {0xEF800C00, 0xEF000C00, FP, HALF_IF_SET(20)},     /* VADD, VSUB, VABD, VMAXNM, VMINNM */
    {0xEFB80090, 0xEF800010, INT, NOT_FP},             /* VMOV, VMVN, VORR, VBIC of a constant */
    {0xEF800C90, 0xEF800C10, FP, HALF_IF_CLEAR(9)},    /* VCVT to or from fixed point */
    {0xFFB30F10, 0xFFB10700, FP, HALF_IF_SET(18)},     /* VABS, VNEG */
    {0xFFB30C10, 0xFFB20400, FP, HALF_IF_SET(18)},     /* VRINT */
    {0xFFB30810, 0xFFB30000, FP, HALF_IF_SET(18)},     /* VCVT to or from integers */
    {0xEF000000, 0xEF000000, INT, NOT_FP},
};

#define LOAD_OR_STORE(load, kind)                                                                  \
    (EVENT(MVE_LDST##kind) | ((load) ? EVENT(MVE_LD##kind) : EVENT(MVE_ST##kind)))

/* Sizes are powers of two, in bytes. A lane can be wider in the register than in memory. */
static void contiguous(instruction_t *it, bool load, unsigned lane_size, unsigned memory_size) {
    it->events[RETIRED] |= LOAD_OR_STORE(load, _CONTIG);
    it->half_lanes = 8 >> lane_size;
    /* The chip wants the half vector that it moves at once to be aligned, not just a lane. */
    it->alignment = (uint8_t)((it->half_lanes << memory_size) - 1);
}

static void scattered(instruction_t *it, bool load, unsigned lane_size, unsigned memory_size) {
    it->events[RETIRED] |= LOAD_OR_STORE(load, _NONCONTIG);
    it->events[MISALIGNED] |= EVENT(MVE_UNALIGNED_NONCONTIG);
    it->scattered = true;
    it->half_lanes = lane_size < 2 ? 8 >> lane_size : 2; /* a 64-bit lane moves as two words */
    it->alignment = (uint8_t)((1 << memory_size) - 1);
}

/* Each VLD2, VLD4, VST2 and VST4 moves four words. */
static void interleaved(instruction_t *it, bool load) {
    it->events[RETIRED] |= LOAD_OR_STORE(load, _MULTI);
    contiguous(it, load, 2, 2);
}

static bool decode_transfer(instruction_t *it) {
    const uint32_t code = it->code;
    if ((code & 0xEE000E00) != 0xEC000E00) return false;
    const bool load = code >> 20 & 1;
    const unsigned size = code >> 7 & 3;
    if ((code & 0xEFA01000) == 0xEC800000) /* a base and a vector of offsets */
        scattered(it, load, size, (code >> 5 & 2) | (code >> 4 & 1));
    else if ((code & 0xFF001000) == 0xFD001000) /* a vector of addresses */
        scattered(it, load, 2, 2);
    else if (size == 3) /* VLDR or VSTR of a system register */
        return false;
    else if ((code & 0xFF801000) == 0xFC801000)
        interleaved(it, load);
    else
        contiguous(it, load, size, code >> 12 & 1 ? size : code >> 19 & 1);

    /* It retires even if its predicate leaves it no lane to move. */
    it->events[RETIRED] |= EVENT(MVE_INST) | LOAD_OR_STORE(load, ) | (load ? EVENT(LD) : EVENT(ST));
    /* The chip leaves a gather that also updates its addresses out of the vector load classes. */
    if ((code & 0xFF301000) == 0xFD301000)
        it->events[RETIRED] &= ~(LOAD_OR_STORE(true, ) | LOAD_OR_STORE(true, _NONCONTIG));
    it->events[MISALIGNED] |= EVENT(UNALIGNED) | LOAD_OR_STORE(load, _UNALIGNED);
    it->accesses = true;
    return true;
}

bool mve_decode(instruction_t *it) {
    for (size_t n = 0; n < sizeof patterns / sizeof *patterns; n++) {
        const pattern_t *pattern = &patterns[n];
        if ((it->code & pattern->mask) != pattern->value) continue;
        it->events[RETIRED] |= pattern->events;
        if (pattern->events & EVENT(MVE_FP)) {
            const bool half = (it->code & pattern->precision_mask) == pattern->half;
            it->events[RETIRED] |= half ? EVENT(MVE_FP_HP) : EVENT(MVE_FP_SP);
        }
        return true;
    }
    return decode_transfer(it);
}
