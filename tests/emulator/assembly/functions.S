/* Functions of known lengths. Each counts its return. */
#include "case.inc"

.macro run_of name, length
    function \name
    .rept \length - 1
    nop
    .endr
    bx lr
    .size \name, . - \name
.endm

    run_of ten, 10
    run_of twenty, 20
    run_of thirty, 30
    run_of forty, 40
    run_of fifty, 50
    run_of sixty, 60
    run_of also_sixty, 60

function looping
    mov r3, lr
    movs r1, #5
    dls lr, r1
1:  nop
    le lr, 1b
    bx r3
    .size looping, . - looping

/* Stores r3 at r1, then runs 2 * r0 + 1 instructions, of which the last stores r2 at r1. */
function store_spin_store
    str r3, [r1]
1:  subs r0, #1
    bne 1b
    str r2, [r1]
    bx lr

function hang
    b hang
