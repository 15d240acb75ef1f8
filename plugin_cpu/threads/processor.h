/* The few things that the threads need of the processor itself. */
#ifndef PLUGIN_CPU_THREADS_PROCESSOR_H
#define PLUGIN_CPU_THREADS_PROCESSOR_H

#include <stdint.h>

/* The floating-point mode is how a thread rounds, and whether it flushes denormals. */

#if defined(__x86_64__)

static inline void spin_hint(void)
{
    __builtin_ia32_pause();
}

static inline uint64_t get_float_mode(void)
{
    const unsigned exception_flags = 0x3f;
    return __builtin_ia32_stmxcsr() & ~exception_flags;
}

static inline void set_float_mode(uint64_t mode)
{
    __builtin_ia32_ldmxcsr((unsigned)mode);
}

#elif defined(__aarch64__)

static inline void spin_hint(void)
{
    __asm__ volatile("isb");
}

static inline uint64_t get_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

#include <fenv.h>

static inline void spin_hint(void)
{
}

static inline uint64_t get_float_mode(void)
{
    return (uint64_t)fegetround();
}

static inline void set_float_mode(uint64_t mode)
{
    (void)fesetround((int)mode);
}

#endif

#endif
