#include "base/digest.h"

#include "base/platform/process.h"

#include <pthread.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(sizeof(XXH3_state_t) <= sizeof(struct digester) && _Alignof(XXH3_state_t) <= _Alignof(struct digester),
               "the state fits");

static unsigned char secret[XXH3_SECRET_DEFAULT_SIZE];
static bool has_secret;

static void draw_secret(void)
{
    has_secret = read_entropy(secret, sizeof secret);
}

void digester_start(struct digester *digester, enum digest_key key)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (key == PROCESS_KEY)
        pthread_once(&once, draw_secret);
    XXH3_state_t *state = memset(digester->state, 0, sizeof digester->state);
    (void)(key == PROCESS_KEY && has_secret ? XXH3_128bits_reset_withSecret(state, secret, sizeof secret)
                                            : XXH3_128bits_reset(state));
}

void digester_add(struct digester *digester, const void *bytes, size_t count)
{
    if (count)
        (void)XXH3_128bits_update((XXH3_state_t *)digester->state, bytes, count);
}

void digester_add_number(struct digester *digester, int64_t number)
{
    digester_add(digester, &number, sizeof number);
}

void digester_add_string(struct digester *digester, const char *string)
{
    digester_add_number(digester, string != NULL);
    digester_add(digester, string, string ? strlen(string) + 1 : 0);
}

struct digest digester_finish(const struct digester *digester)
{
    const XXH128_hash_t hash = XXH3_128bits_digest((const XXH3_state_t *)digester->state);
    return (struct digest){hash.low64, hash.high64};
}

struct digest digest_of(const void *bytes, size_t count)
{
    struct digester digester;
    digester_start(&digester, PUBLIC_KEY);
    digester_add(&digester, bytes, count);
    return digester_finish(&digester);
}
