#include "runtime/sharing/registry.h"

#include "base/platform/threads.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct model_image *images; /* the newest first */

/* A thread that is gone may have held any of their locks. */
static void forget_images(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (struct model_image *image = images, *next; image; image = next) {
        next = image->next;
        image->next = NULL;
    }
    images = NULL;
}

static void watch_forks(void)
{
    (void)call_around_fork(NULL, forget_images);
}

static void lock_registry(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
}

static struct digest setting_and_cache(const struct provenance *provenance)
{
    struct digester digester;
    digester_start(&digester, PUBLIC_KEY);
    digester_add(&digester, &provenance->setting, sizeof provenance->setting);
    digester_add_string(&digester, provenance->cache ? provenance->cache->folder.path : NULL);
    digester_add_number(&digester, (int64_t)provenance->sources.items[0]->stamp.file.size);
    return digester_finish(&digester);
}

/* A reference to the first such image after `previous`, which the caller's own reference keeps in the list. */
static struct model_image *next_with(struct digest setting, const struct model_image *previous)
{
    lock_registry();
    struct model_image *image = previous ? previous->next : images;
    while (image && !digests_are_equal(image->setting, setting))
        image = image->next;
    if (image)
        atomic_fetch_add(&image->references, 1);
    pthread_mutex_unlock(&lock);
    return image;
}

static bool has_provenance(const struct model_image *image, struct provenance *provenance)
{
    for (size_t i = 0; i < image->stamps.count; i++)
        if (!provenance_matches(provenance, &image->stamps.items[i]))
            return false;
    return true;
}

struct model_image *registry_find(struct provenance *provenance)
{
    const struct digest setting = setting_and_cache(provenance);
    struct model_image *image = next_with(setting, NULL);
    while (image && !has_provenance(image, provenance)) {
        struct model_image *next = next_with(setting, image);
        image_release(image);
        image = next;
    }
    return image;
}

restride_status registry_add(struct model_image *image, const struct provenance *provenance)
{
    for (size_t i = 0; i < provenance->sources.count; i++) {
        struct stamp stamp = provenance->sources.items[i]->stamp;
        TRY_ALLOC(stamp.location = arena_string(&image->arena, stamp.location));
        TRY_PUSH(image->stamps, &image->arena, stamp);
    }
    image->setting = setting_and_cache(provenance);
    lock_registry();
    image->next = images;
    images = image;
    pthread_mutex_unlock(&lock);
    return RESTRIDE_OK;
}

void image_release(struct model_image *image)
{
    if (!image)
        return;
    lock_registry();
    const bool is_last = atomic_fetch_sub(&image->references, 1) == 1;
    struct model_image **link = &images;
    while (is_last && *link && *link != image)
        link = &(*link)->next;
    if (is_last && *link)
        *link = image->next;
    pthread_mutex_unlock(&lock);
    if (is_last)
        image_destroy(image);
}
