/* Exceptions. PendSV is the least urgent, then SysTick, then SVC. */
#include "case.inc"

#define ICSR 0xE000ED04
#define PEND_SV (1 << 28)

.macro prepare handler
    ldr r1, =\handler
    ldr r2, =vectors_in_ram
    str r1, [r2, #4 * 11]
    ldr r4, =ICSR
    mov r5, #PEND_SV
.endm

/* This lets a case choose its SVC handler. driver.c lists them all for the plugin. */
function svc_plain
    bx lr

function svc_with_calls
    push {r4, lr}
    bl leaf
    bl leaf
    pop {r4, pc}

function leaf
    bx lr

function svc_by_register
    mov r0, lr
    bx r0

function svc_conditional
    cmp r0, r0
    it ne
    bxne lr
    it eq
    bxeq lr
    udf #0

/* PendSV must wait for this to end. It is next in memory, as if this had fallen into it. */
function svc_chaining
    str r5, [r4]
    bx lr

function pend_sv
    cbz r6, 1f
    svc #0
1:  bx lr

function svc_chaining_conditionally
    str r5, [r4]
    cmp r0, r0
    it eq
    bxeq lr
    udf #0

.macro svc_case name, handler
case \name
    prepare \handler
    movs r6, #0
    start
    svc #0
    stop
    end
.endm

    svc_case svc, svc_plain
    svc_case svc_that_calls, svc_with_calls
    svc_case svc_left_by_register, svc_by_register
    svc_case svc_left_conditionally, svc_conditional
    svc_case tail_chain, svc_chaining
    svc_case conditional_tail_chain, svc_chaining_conditionally

case nested
    prepare svc_plain
    movs r6, #1
    start
    str r5, [r4]
    isb
    stop
    end

case svc_in_it_block
    prepare svc_plain
    cmp r0, r0
    start
    ite eq
    svceq #0
    bxne lr /* not taken */
    stop
    end

case svc_in_loop
    prepare svc_plain
    movs r1, #4
    start
    dls lr, r1
1:  svc #0
    le lr, 1b
    stop
    end

/* Goes round until r0 ticks have struck, wherever they do. Returns how many times it went round. */
function until_ticks
    enter
    ldr r4, =leaf
    ldr r7, =0xE000E010 /* SysTick's CSR */
    movs r5, #0
    movs r6, #0
    movs r1, #7
    start
    str r1, [r7]
1:  bl leaf
    blx r4
    bl by_pop
    adds r5, #1
    cmp r6, r0
    blo 1b
    str r9, [r7]
    isb
    stop
    mov r0, r5
    mov r1, r6
    end

function sys_tick
    adds r6, #1
    bx lr
