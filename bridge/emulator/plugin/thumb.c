/* Decodes what the events need of a scalar instruction: how it branches, loads or stores. */
#include "plugin.h"

#define SP 13
#define LR 14
#define PC 15
#define NOWHERE 1 /* no instruction has an odd address */

static bool matches(const instruction_t *it, uint32_t mask, uint32_t value) {
    return (it->code & mask) == value;
}

static uint32_t field(const instruction_t *it, int lowest, int width) {
    return it->code >> lowest & ((1u << width) - 1);
}

static uint32_t sign_extend(uint32_t value, int width) {
    const uint32_t sign = 1u << (width - 1);
    return (value ^ sign) - sign;
}

static void transfer(instruction_t *it, bool load, uint32_t size) {
    it->accesses = true;
    it->alignment = (uint8_t)(size - 1);
    it->events[ACCESSED] = load ? EVENT(LD) : EVENT(ST);
    it->events[MISALIGNED] = EVENT(UNALIGNED);
}

static void branch(instruction_t *it, flow_t flow) {
    it->flow = flow;
    it->events[RETIRED] |= EVENT(BR);
    it->events[TAKEN] = EVENT(PC_WRITE) | (flow == RETURN ? EVENT(BR_RETURN) : 0);
}

static void branch_by(instruction_t *it, flow_t flow, uint32_t offset, bool conditional) {
    branch(it, flow);
    it->target = it->address + 4 + offset;
    it->conditional = conditional;
    it->events[RETIRED] |= EVENT(BR_IMMED);
}

static void decode_narrow_transfer(instruction_t *it) {
    static const uint8_t register_offset_sizes[] = {4, 2, 1, 1, 4, 2, 1, 2};
    const bool load = field(it, 11, 1);
    if (matches(it, 0xF800, 0x4800)) transfer(it, true, 4); /* from a literal pool */
    if (matches(it, 0xF000, 0x5000))
        transfer(it, field(it, 9, 3) >= 3, register_offset_sizes[field(it, 9, 3)]);
    if (matches(it, 0xF000, 0x6000)) transfer(it, load, 4);
    if (matches(it, 0xF000, 0x7000)) transfer(it, load, 1);
    if (matches(it, 0xF000, 0x8000)) transfer(it, load, 2);
    if (matches(it, 0xF000, 0x9000)) transfer(it, load, 4); /* on the stack */
    if (matches(it, 0xF600, 0xB400)) transfer(it, load, 4); /* PUSH, POP */
    if (matches(it, 0xF000, 0xC000)) transfer(it, load, 4); /* STM, LDM */
}

static void decode_narrow_flow(instruction_t *it) {
    const bool from_lr = field(it, 3, 4) == LR;
    if (matches(it, 0xFF80, 0x4700)) branch(it, from_lr ? RETURN : INDIRECT_JUMP); /* BX */
    if (matches(it, 0xFF80, 0x4780)) branch(it, INDIRECT_CALL);                    /* BLX */
    if (matches(it, 0xFF87, 0x4687)) branch(it, from_lr ? RETURN : TABLE_JUMP);    /* MOV PC */
    if (matches(it, 0xFF87, 0x4487)) branch(it, TABLE_JUMP);                       /* ADD PC */
    if (matches(it, 0xFF00, 0xBD00)) branch(it, RETURN);                           /* POP {PC} */
    if (matches(it, 0xF500, 0xB100))                                               /* CBZ, CBNZ */
        branch_by(it, JUMP, field(it, 9, 1) << 6 | field(it, 3, 5) << 1, true);
    if (matches(it, 0xF000, 0xD000) && field(it, 8, 4) < 14)
        branch_by(it, JUMP, sign_extend(field(it, 0, 8) << 1, 9), true);
    if (matches(it, 0xF800, 0xE000))
        branch_by(it, JUMP, sign_extend(field(it, 0, 11) << 1, 12), false);
    if (matches(it, 0xFF00, 0xBF00) && field(it, 0, 4)) {
        it->flow = IF_THEN;
        it->it_length = (uint8_t)(4 - __builtin_ctz(field(it, 0, 4)));
    }
}

/* The chip does not count these among its branches, though they write the PC. */
static void decode_loop(instruction_t *it) {
    const uint32_t offset = field(it, 1, 10) << 2 | field(it, 11, 1) << 1;
    const bool has_register = field(it, 16, 4) != PC;
    if (field(it, 13, 1)) {
        if (has_register) it->flow = LOOP_START; /* DLS, DLSTP; without one it is LCTP */
        return;
    }
    it->flow = has_register ? LOOP_START : LOOP_END; /* WLS, WLSTP; or LE, LETP */
    it->target = has_register ? it->next + offset : it->next - offset;
    it->conditional = true;
    it->events[TAKEN] = EVENT(PC_WRITE) | (has_register ? 0 : EVENT(LE));
    it->events[REMEMBERED] = EVENT(PC_WRITE);
}

static void decode_wide_branch(instruction_t *it) {
    const uint32_t sign = field(it, 26, 1), j1 = field(it, 13, 1), j2 = field(it, 11, 1);
    const uint32_t low = field(it, 0, 11) << 1;
    if (field(it, 12, 1)) { /* B, BL */
        const uint32_t high = sign << 2 | (j1 == sign) << 1 | (j2 == sign);
        branch_by(it, field(it, 14, 1) ? CALL : JUMP,
                  sign_extend(high << 22 | field(it, 16, 10) << 12 | low, 25), false);
    } else if (!field(it, 14, 1) && field(it, 22, 4) < 14) {
        const uint32_t high = sign << 2 | j2 << 1 | j1;
        branch_by(it, JUMP, sign_extend(high << 18 | field(it, 16, 6) << 12 | low, 21), true);
    } else if (matches(it, 0xFF80C001, 0xF000C001)) {
        decode_loop(it);
    }
}

static void decode_single_transfer(instruction_t *it) {
    const bool load = field(it, 20, 1), to_pc = load && field(it, 12, 4) == PC;
    const uint32_t size = 1u << field(it, 21, 2);
    if (to_pc && size < 4) return; /* a preload hint */
    transfer(it, load, size);
    if (to_pc) branch(it, matches(it, 0xFFFF0F00, 0xF85D0B00) ? RETURN : INDIRECT_JUMP);
}

static void decode_multiple_transfer(instruction_t *it) {
    const bool load = field(it, 20, 1);
    if (field(it, 16, 4) == PC) return; /* CLRM */
    transfer(it, load, 4);
    if (load && field(it, PC, 1)) branch(it, field(it, 16, 4) == SP ? RETURN : INDIRECT_JUMP);
}

/* Pairs, exclusives, acquires and releases fault unless they are aligned. */
static void decode_special_transfer(instruction_t *it) {
    if (it->code == 0xE97FE97F || matches(it, 0xFFF0F000, 0xE840F000)) return; /* SG, TT */
    if (matches(it, 0xFFF000E0, 0xE8D00000)) {                                 /* TBB, TBH */
        transfer(it, true, 1 + field(it, 4, 1));
        branch(it, TABLE_JUMP);
    } else {
        transfer(it, field(it, 20, 1), 1);
    }
}

/* Floating-point and system registers. These too fault unless they are aligned. */
static void decode_coprocessor_transfer(instruction_t *it) {
    if (matches(it, 0xFFA00000, 0xEC000000)) return; /* a move between registers */
    if (matches(it, 0xFFBF0E00, 0xEC9F0A00)) return; /* VSCCLRM */
    transfer(it, field(it, 20, 1), 1);
}

static void decode_wide(instruction_t *it) {
    if (mve_decode(it)) return;
    if (matches(it, 0xF8008000, 0xF0008000)) decode_wide_branch(it);
    if (matches(it, 0xFE000000, 0xF8000000)) decode_single_transfer(it);
    if (matches(it, 0xFE400000, 0xE8000000)) decode_multiple_transfer(it);
    if (matches(it, 0xFE400000, 0xE8400000)) decode_special_transfer(it);
    if (matches(it, 0xFE000800, 0xEC000800)) decode_coprocessor_transfer(it);
}

void thumb_decode(instruction_t *it) {
    const bool wide = it->code > 0xFFFF;
    it->next = it->address + (wide ? 4 : 2);
    it->target = NOWHERE;
    it->events[RETIRED] = EVENT(INST);
    if (wide) {
        decode_wide(it);
    } else {
        decode_narrow_transfer(it);
        decode_narrow_flow(it);
    }
    if (it->accesses) it->events[WORD] = EVENT(MEM_ACCESS);
}
