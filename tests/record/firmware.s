@ The code that the simulated core claims to run.
        .syntax unified
        .cpu cortex-m3
        .thumb

        .macro function name, first=nop
        .global \name
        .type \name, %function
\name:  \first
        nop
        nop
        bx lr
        .size \name, . - \name
        .endm

        function idle, wfi
        function filter
        function crc
        function blink
        function wide_idle, wfe.w
        function handler
