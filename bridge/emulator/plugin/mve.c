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

    /* Vectors alone. */
    {0xEFB10F50, 0xEE300E00, FP_MAC, HALF_IF_CLEAR(28)}, /* VCMUL */
    {0xEFBF0FD1, 0xEE3F0E01, FP, ALWAYS_HALF},           /* VCVTB, VCVTT */
    {0xEFBF0FD1, 0xEE3F0E81, FP, HALF_IF_SET(28)},       /* VMAXNMA, VMINNMA */
    {0xEFB10F51, 0xEE310E01, INT, NOT_FP},               /* VMOVN, VQMOVN, VMAXA, VSHLL... */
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

static bool decode_transfer(instruction_t *it) {
    const uint32_t code = it->code;
    if ((code & 0xEE000E00) != 0xEC000E00) return false;
    const bool interleaved = (code & 0xFF801000) == 0xFC801000;
    const bool offsets = (code & 0xEFA01000) == 0xEC800000;
    const bool addresses = (code & 0xFF001000) == 0xFD001000;
    if (!offsets && (code & 0x1180) == 0x0180) return false; /* VLDR or VSTR of a system register */

    const bool load = code >> 20 & 1;
    events_t events = EVENT(MVE_INST) | EVENT(MVE_LDST);
    events |= load ? EVENT(LD) | EVENT(MVE_LD) : EVENT(ST) | EVENT(MVE_ST);
    it->events[MISALIGNED] = EVENT(UNALIGNED) | EVENT(MVE_LDST_UNALIGNED) |
                             (load ? EVENT(MVE_LD_UNALIGNED) : EVENT(MVE_ST_UNALIGNED));
    if (offsets || addresses) {
        events |= EVENT(MVE_LDST_NONCONTIG);
        events |= load ? EVENT(MVE_LD_NONCONTIG) : EVENT(MVE_ST_NONCONTIG);
    } else if (interleaved) {
        events |= EVENT(MVE_LDST_MULTI) | (load ? EVENT(MVE_LD_MULTI) : EVENT(MVE_ST_MULTI));
    } else {
        events |= EVENT(MVE_LDST_CONTIG) | (load ? EVENT(MVE_LD_CONTIG) : EVENT(MVE_ST_CONTIG));
        it->alignment = 3;
    }
    /* It retires even if its predicate leaves it no lane to move. */
    it->events[RETIRED] |= events;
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
