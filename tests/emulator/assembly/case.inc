/* A case is `case NAME`, set-up, `start`, what is counted, `stop` and `end`.
 * It must leave r8 to r10 alone. It finds the address of a 16-byte aligned buffer in r0. */
    .syntax unified
    .thumb
    .text

.macro function name
    .global \name
    .type \name, %function
    .thumb_func
\name:
.endm

.macro case name
    .pushsection .rodata
name_\name: .asciz "\name"
    .popsection
    .pushsection .cases, "a"
    .word name_\name, \name
    .popsection
    function \name
    enter
.endm

.macro enter
    push {r4-r11, lr}
    vpush {d8-d15}
    movs r8, #7
    movs r9, #0
    ldr r10, =0x60000E04 /* CTRL */
.endm

.macro start
    str r8, [r10]
.endm

.macro stop
    str r9, [r10]
.endm

.macro end
    vpop {d8-d15}
    pop {r4-r11, pc}
    .ltorg
.endm
