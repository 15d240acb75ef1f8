#include "base/platform/descriptor_pool.h"

#include "base/memory.h"
#include "base/platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

struct descriptor_pool {
    atomic_size_t references;
    pthread_mutex_t lock;
    pthread_cond_t has_unpinned;
    size_t pin_count;         /* of all files together */
    struct pooled_file *idle; /* the only file that is open without a pin, or NULL */
};

struct pooled_file {
    struct descriptor_pool *pool;
    const char *path;
    struct stat first_facts;
    int descriptor; /* -1 while it is closed */
    size_t pin_count;
};

restride_status descriptor_pool_create(struct descriptor_pool **pool)
{
    TRY_ALLOC(*pool = memory_zeroed(1, sizeof **pool));
    **pool = (struct descriptor_pool){1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return RESTRIDE_OK;
}

void descriptor_pool_release(struct descriptor_pool *pool)
{
    if (!pool || atomic_fetch_sub(&pool->references, 1) != 1)
        return;
    pthread_cond_destroy(&pool->has_unpinned);
    pthread_mutex_destroy(&pool->lock);
    memory_free(pool);
}

/* Closes the earlier idle file. `file` may be NULL. */
static void replace_idle_file(struct descriptor_pool *pool, struct pooled_file *file)
{
    if (pool->idle) {
        (void)close(pool->idle->descriptor);
        pool->idle->descriptor = -1;
    }
    pool->idle = file;
}

restride_status pooled_file_create(struct descriptor_pool *pool, const char *path, int descriptor,
                                   const struct stat *facts, struct pooled_file **file)
{
    TRY_ALLOC(*file = memory_zeroed(1, sizeof **file));
    **file = (struct pooled_file){pool, path, *facts, descriptor};
    atomic_fetch_add(&pool->references, 1);
    pthread_mutex_lock(&pool->lock);
    replace_idle_file(pool, *file);
    pthread_mutex_unlock(&pool->lock);
    return RESTRIDE_OK;
}

void pooled_file_free(struct pooled_file *file)
{
    if (!file)
        return;
    struct descriptor_pool *pool = file->pool;
    pthread_mutex_lock(&pool->lock);
    if (pool->idle == file)
        replace_idle_file(pool, NULL);
    pthread_mutex_unlock(&pool->lock);
    descriptor_pool_release(pool);
    memory_free(file);
}

static bool are_same_time(struct timespec one, struct timespec other)
{
    return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

/* A new file may get a deleted one's number, and a copy may keep its time of modification. The time of change tells
 * those apart, but a new hard link moves it too. */
static bool is_unchanged(const struct stat *first, const struct stat *now)
{
    return first->st_dev == now->st_dev && first->st_ino == now->st_ino && first->st_size == now->st_size &&
           are_same_time(first->st_mtim, now->st_mtim) &&
           (are_same_time(first->st_ctim, now->st_ctim) || first->st_nlink != now->st_nlink);
}

/* Called with the lock. Where the process is out of descriptors, readers take turns. */
static restride_status reopen(struct pooled_file *file)
{
    struct descriptor_pool *pool = file->pool;
    for (;;) {
        replace_idle_file(pool, NULL);
        file->descriptor = open(file->path, FILE_READING_FLAGS);
        if (file->descriptor >= 0)
            break;
        if ((errno != EMFILE && errno != ENFILE) || !pool->pin_count)
            return file_error(file->path, "open it again");
        pthread_cond_wait(&pool->has_unpinned, &pool->lock);
        if (file->descriptor >= 0)
            return RESTRIDE_OK;
    }
    struct stat facts;
    if (fstat(file->descriptor, &facts) == 0 && is_unchanged(&file->first_facts, &facts))
        return RESTRIDE_OK;
    (void)close(file->descriptor);
    file->descriptor = -1;
    return FAIL(RESTRIDE_IO_ERROR, "%s: it was changed or replaced while the model was being read", file->path);
}

restride_status pooled_file_pin(struct pooled_file *file, int *descriptor)
{
    struct descriptor_pool *pool = file->pool;
    pthread_mutex_lock(&pool->lock);
    const restride_status status = file->descriptor < 0 ? reopen(file) : RESTRIDE_OK;
    if (status == RESTRIDE_OK) {
        if (pool->idle == file)
            pool->idle = NULL;
        file->pin_count++;
        pool->pin_count++;
    }
    *descriptor = file->descriptor;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

void pooled_file_unpin(struct pooled_file *file)
{
    struct descriptor_pool *pool = file->pool;
    pthread_mutex_lock(&pool->lock);
    pool->pin_count--;
    if (--file->pin_count == 0) {
        replace_idle_file(pool, file);
        pthread_cond_broadcast(&pool->has_unpinned);
    }
    pthread_mutex_unlock(&pool->lock);
}
