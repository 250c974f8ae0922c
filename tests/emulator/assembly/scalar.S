/* Loads, stores and branches. */
#include "case.inc"

case nothing
    start
    stop
    end

case arithmetic
    start
    movs r1, #1
    add.w r2, r1, #300
    smlal r2, r3, r1, r1
    asrl r2, r3, #1 /* came with MVE, but is scalar */
    vadd.f32 s0, s1, s2
    vfma.f64 d0, d1, d2
    vadd.f16 s0, s1, s2
    vmov r1, s0
    vmov r1, r2, d0
    vmrs r1, p0
    pld [r0]
    stop
    end

case loads
    movs r1, #0
    start
    ldr r2, [r0]
    ldrsb r2, [r0, r1]
    ldrh.w r2, [r0, #2]
    ldr r2, =0x12345678
    ldrd r2, r3, [r0]  /* 2 words */
    ldm r0, {r1-r4}    /* 4 */
    vldr d0, [r0]      /* 2 */
    vldm r0, {s0-s2}   /* 3 */
    .inst.w 0xEDD0AF80 /* vldr p0, [r0], which some assemblers lack */
    stop
    end

case stores
    movs r1, #0
    start
    str r1, [r0]
    strb r1, [r0, r1]
    strh.w r1, [r0, #2]
    strd r2, r3, [r0] /* 2 words */
    push {r1-r3}      /* 3 */
    vstr s0, [r0]
    stop
    add sp, #12
    end

case unaligned
    start
    ldr r1, [r0, #1]  /* unaligned, 2 words */
    ldrh r1, [r0, #1] /* unaligned, 1 word */
    strh r1, [r0, #3] /* unaligned, 2 words */
    ldrh r1, [r0, #2]
    ldrb r1, [r0, #3]
    ldrd r2, r3, [r0, #4] /* 2 words */
    stop
    end

case conditional
    start
    cmp r0, r0
    itete eq
    ldreq r1, [r0]
    ldrne r1, [r0, #1]
    stmeq r0, {r1, r2}
    strne r1, [r0]
    stop
    end

case branches
    movs r1, #3
    start
1:  subs r1, #1
    bne 1b      /* taken twice of three times */
    cbnz r1, 2f /* not taken */
    cbz r1, 2f
    nop
2:  beq.w 3f
    nop
3:  b 4f        /* taken, though it leads to the next instruction */
4:  it ne
    bne.w 5f    /* not taken */
    b.w 5f
    nop
5:  stop
    end

case calls
    ldr r4, =by_bx
    start
    bl by_bx
    blx r4
    bl by_pop
    bl by_ldr
    bl by_tail_call
    stop
    end

function by_pop
    push {r4, lr}
    cmp r0, r0
    it ne
    popne {r4, pc} /* not taken */
    pop {r4, pc}

function by_ldr
    str lr, [sp, #-4]!
    ldr pc, [sp], #4

function by_tail_call
    bx r4 /* taken, though it leads to the next instruction */

function by_bx
    bx lr

case table
    movs r1, #1
    start
    tbb [pc, r1]
1:  .byte 0, (2f - 1b) / 2
    nop
2:  stop
    end

/* The emulator may start an instruction again when it finds that it touches a device. */
case device
    ldr r1, =0xE000ED00
    start
    ldr r2, [r1]
    nop
    ldrd r2, r3, [r1, #24]
    nop
    strd r2, r3, [r1, #24]
    nop
    stop
    end

/* QEMU 7.2 misreports the size of the last instruction that fits in a page of 1 KiB. */
case page_ends
    b.w 1f
    .balign 1024
    .space 1016
1:  start
    nop
    nop
    b.w 2f
    .balign 1024
    .space 1016
2:  nop
    ldr.w r1, [r0]
    ldr.w r1, [r0] /* across the boundary */
    stop
    end

case loop
    movs r1, #5
    start
    dls lr, r1
1:  nop
    le lr, 1b
    stop
    end

case loop_run_once
    movs r1, #1
    start
    wls lr, r1, 2f
1:  nop
    le lr, 1b
2:  stop
    end

case loop_skipped
    movs r1, #0
    start
    wls lr, r1, 2f
1:  nop
    le lr, 1b
2:  stop
    end

case loop_entered_twice
    movs r1, #3
    movs r2, #2
    start
1:  dls lr, r1
2:  nop
    le lr, 2b
    subs r2, #1
    bne 1b
    stop
    end
