/* The functions that NEON and portable C both do one lane at a time. Include simd.h, which describes them. */
#ifndef PLUGIN_CPU_SIMD_BY_LANE_H
#define PLUGIN_CPU_SIMD_BY_LANE_H

/* These loops forgive a count that would give AVX-512 a wrong mask, so the tests' stand-in for it must not. */
ALWAYS_INLINE void check_lane_count(int count)
{
#ifdef SIMD_PORTABLE16
    if (count < 0 || count > LANES)
        __builtin_trap();
#endif
    (void)count;
}

ALWAYS_INLINE vec vec_load_first(const float *from, int count)
{
    check_lane_count(count);
    vec v = {0};
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count)
            v[lane] = from[lane];
    return v;
}

ALWAYS_INLINE void vec_store_first(float *to, vec v, int count)
{
    check_lane_count(count);
    for (int lane = 0; lane < count; lane++)
        to[lane] = v[lane];
}

ALWAYS_INLINE vec vec_permute(vec v, ivec lanes)
{
    vec permuted = {0};
    for (int lane = 0; lane < LANES; lane++)
        permuted[lane] = v[lanes[lane] & (LANES - 1)];
    return permuted;
}

ALWAYS_INLINE vec vec_gather(const float *base, ivec offsets)
{
    vec v = {0};
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = base[offsets[lane]];
    return v;
}

ALWAYS_INLINE void vec_stream(float *to, vec v)
{
    memcpy(to, &v, sizeof v);
}

ALWAYS_INLINE void vec_stream_fence(void)
{
}

#endif
