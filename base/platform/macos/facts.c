/* The counterpart of linux/facts.c. */
#include "base/platform/descriptors.h"
#include "base/platform/heap.h"
#include "base/platform/process.h"
#include "base/platform/program.h"
#include "base/platform/threads.h"
#include "base/platform/unix/variants.h"

#include <fcntl.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <stdlib.h>
#include <sys/acl.h>
#include <sys/sysctl.h>
#include <unistd.h>

size_t heap_block_bytes(void *block)
{
    return block ? malloc_size(block) : 0;
}

char *program_path(void)
{
    char path[PATH_MAX];
    uint32_t capacity = sizeof path;
    return _NSGetExecutablePath(path, &capacity) == 0 ? realpath(path, NULL) : NULL;
}

double thread_busy_seconds(pthread_t thread)
{
    thread_basic_info_data_t info;
    mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
    if (thread_info(pthread_mach_thread_np(thread), THREAD_BASIC_INFO, (thread_info_t)&info, &count) != KERN_SUCCESS)
        return monotonic_seconds();
    return info.user_time.seconds + info.system_time.seconds +
           1e-6 * (info.user_time.microseconds + info.system_time.microseconds);
}

bool system_shows_topology(void)
{
    return true;
}

/* fsync leaves the bytes in the drive's cache, but is all that some file systems have. */
bool descriptor_flush(int descriptor)
{
    return fcntl(descriptor, F_FULLFSYNC) == 0 || fsync(descriptor) == 0;
}

/* The usual folders of a home have lists that only deny. */
bool has_hidden_grants(int descriptor)
{
    const acl_permset_mask_t changes =
        ACL_WRITE_DATA | ACL_APPEND_DATA | ACL_DELETE | ACL_DELETE_CHILD | ACL_WRITE_SECURITY | ACL_CHANGE_OWNER;
    acl_t list = acl_get_fd_np(descriptor, ACL_TYPE_EXTENDED);
    if (!list)
        return false;
    bool grants = false;
    acl_entry_t entry;
    for (int which = ACL_FIRST_ENTRY; !grants && acl_get_entry(list, which, &entry) == 0; which = ACL_NEXT_ENTRY) {
        acl_tag_t tag;
        acl_permset_mask_t rights;
        grants = acl_get_tag_type(entry, &tag) != 0 || acl_get_permset_mask_np(entry, &rights) != 0 ||
                 (tag == ACL_EXTENDED_ALLOW && rights & changes);
    }
    (void)acl_free(list);
    return grants;
}

#ifdef __x86_64__
const char *request_tile_registers(void)
{
    return "macOS does not save its registers";
}
#endif

#ifdef __aarch64__
static bool has_feature(const char *name)
{
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 && value;
}

struct arm_extensions arm_extensions(void)
{
    return (struct arm_extensions){has_feature("hw.optional.arm.FEAT_DotProd"),
                                   has_feature("hw.optional.arm.FEAT_I8MM"), has_feature("hw.optional.arm.FEAT_BF16")};
}
#endif
