/* Each class of vector instruction. */
#include "case.inc"

case vector_integer
    start
    vadd.i32 q0, q1, q2
    vsub.i8 q0, q1, r1
    vmov q0, q1
    vmov.i32 q0, #1
    vdup.16 q0, r1
    vshl.s32 q0, r1
    vrshr.s32 q0, q1, #3
    vqmovnb.s16 q0, q1
    vcmp.s32 gt, q0, q1
    vmax.s8 q0, q1, q2
    stop
    end

case vector_multiply
    start
    vmul.i32 q0, q1, q2
    vmul.i16 q0, q1, r1
    vmla.s32 q0, q1, r1
    vqrdmulh.s32 q0, q1, q2
    vmullb.s16 q0, q1, q2
    vqdmullt.s16 q0, q1, r1
    stop
    end

case vector_reduce
    start
    vaddva.s8 r2, q0
    vaddlv.s32 r2, r3, q0
    vmaxv.s8 r2, q0
    vabav.s8 r2, q0, q1
    vmladava.s8 r2, q0, q1        /* multiplies */
    vrmlaldavh.s32 r2, r3, q0, q1 /* multiplies */
    vmaxnmv.f32 r2, q0
    vminnmav.f16 r2, q0
    stop
    end

case vector_single
    start
    vadd.f32 q0, q1, q2
    vsub.f32 q0, q1, r1
    vabs.f32 q0, q1
    vcmp.f32 gt, q0, q1
    vcvt.s32.f32 q0, q1
    vcadd.f32 q0, q1, q2, #90
    vmul.f32 q0, q1, q2 /* this and the rest multiply */
    vfma.f32 q0, q1, r1
    vcmul.f32 q0, q1, q2, #0
    vcmla.f32 q0, q1, q2, #90
    stop
    end

case vector_half
    start
    vadd.f16 q0, q1, q2
    vrintn.f16 q0, q1
    vcvt.f16.s16 q0, q1, #3
    vcvtb.f32.f16 q0, q1
    vfms.f16 q0, q1, q2 /* this and the rest multiply */
    vmul.f16 q0, q1, r1
    vcmul.f16 q0, q1, q2, #0
    stop
    end

case vector_moves
    start
    vctp.8 r1
    vpnot
    vpst
    vpselt q0, q1, q2
    vmov.32 q0[1], r1
    vmov.u8 r1, q0[5]
    vmov r1, r2, q0[2], q0[0]
    vmovlb.s8 q0, q1
    vmovlt.u16 q0, q1
    vmovnt.i32 q0, q1
    stop
    end

case vector_contiguous
    start
    vldrb.u8 q0, [r0]        /* 4 words */
    vldrw.u32 q0, [r0, #8]   /* 4 */
    vldrb.s32 q0, [r0, #4]   /* 1 word, but once for each half */
    vstrh.16 q0, [r0], #16   /* 4 */
    vstrh.32 q0, [r0, #4]    /* 2 */
    stop
    end

case vector_unaligned
    start
    vldrw.u32 q0, [r0, #4] /* 4 words */
    vldrb.u8 q0, [r0, #1]  /* 3 for each half */
    vstrb.8 q0, [r0, #12]  /* 4 */
    stop
    end

case vector_scattered
    movs r2, #0
    vidup.u32 q1, r2, #8 /* 0, 8, 16, 24 */
    adds r1, r0, #4
    vadd.i32 q2, q1, r1
    start
    vldrw.u32 q0, [r1, q1] /* 4 words each */
    vldrw.u32 q0, [q2]
    vldrd.u64 q0, [r0, q1]
    vstrb.32 q0, [r1, q1]
    vstrd.64 q0, [r1, q1] /* unaligned */
    stop
    end

case vector_gather_that_advances
    vidup.u32 q1, r0, #4
    start
    vldrw.u32 q0, [q1, #16]!
    stop
    end

case vector_interleaved
    start
    vld20.32 {q0, q1}, [r0] /* 4 words each */
    vld21.32 {q0, q1}, [r0]
    vld40.8 {q0, q1, q2, q3}, [r0]
    vst20.16 {q0, q1}, [r0]
    vst43.32 {q0, q1, q2, q3}, [r0]
    stop
    end

case vector_with_no_lanes
    movs r1, #0
    vmsr p0, r1
    start
    vpst
    vldrwt.u32 q0, [r0]
    stop
    end

case vector_loop
    movs r1, #37
    start
    dlstp.8 lr, r1
1:  vldrb.u8 q0, [r0], #16 /* 4, 4 and 2 words */
    letp lr, 1b
    stop
    end

case vector_loop_with_vctp
    movs r1, #3
    start
    dls lr, r1
1:  vctp.8 r1
    le lr, 1b
    stop
    end
