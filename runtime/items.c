/* The host API's sequences and optionals in files. */
#include "base/status.h"
#include "serialize/items_file.h"

static restride_status check_arguments(const char *path, restride_container container, const restride_items *items)
{
    if (!path || !items)
        return INVALID_ARGUMENT("the path or the items are NULL");
    return (unsigned)container > RESTRIDE_OPTIONAL_SEQUENCE ? INVALID_ARGUMENT("%d is no container", (int)container)
                                                            : RESTRIDE_OK;
}

restride_status restride_items_read(const char *path, restride_container container, restride_items *items)
{
    TRY(check_arguments(path, container, items));
    return items_file_read(path, container, items);
}

restride_status restride_items_write(const char *path, const char *name, restride_container container,
                                     const restride_items *items)
{
    TRY(check_arguments(path, container, items));
    return items_file_write(path, name, container, items);
}

void restride_items_free(restride_items *items)
{
    if (items)
        items_free(items);
}
