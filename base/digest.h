/* 128 bits that stand for some bytes (XXH3). Different bytes do not meet by chance, but someone who knows the key can
 * make them. */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include "restride/types.h"

struct digest {
    uint64_t low, high;
};

struct digester {
    _Alignas(64) char state[640];
};

enum digest_key {
    PUBLIC_KEY,  /* the same in every process */
    PROCESS_KEY, /* secret and random */
};

void digester_start(struct digester *digester, enum digest_key key);
void digester_add(struct digester *digester, const void *bytes, size_t count);
void digester_add_number(struct digester *digester, int64_t number);
void digester_add_string(struct digester *digester, const char *string); /* it may be NULL */
struct digest digester_finish(const struct digester *digester);

/* With the public key. */
struct digest digest_of(const void *bytes, size_t count);

static inline bool digests_are_equal(struct digest a, struct digest b)
{
    return a.low == b.low && a.high == b.high;
}

#endif
