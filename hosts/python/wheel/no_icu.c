/* Takes the place of ICU, which is 33 MB, for the libxml2 in a wheel. libxml2 asks ICU only for an encoding that
 * neither it nor iconv knows, and this answers that ICU does not know it either. The header gives the functions the
 * names that they have in the system's ICU. */
#pragma GCC visibility push(default)
#include <unicode/ucnv.h>
#pragma GCC visibility pop

/* NOLINTBEGIN: the names and signatures are ICU's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

UConverter *ucnv_open(const char *name, UErrorCode *error)
{
    *error = U_FILE_ACCESS_ERROR;
    return NULL;
}

void ucnv_close(UConverter *converter)
{
}

/* Without a converter, nothing below is ever called. libxml2 only needs the symbols in order to load. */

void ucnv_convertEx(UConverter *to, UConverter *from, char **target, const char *target_end, const char **source,
                    const char *source_end, UChar *pivot, UChar **pivot_source, UChar **pivot_target,
                    const UChar *pivot_end, UBool reset, UBool flush, UErrorCode *error)
{
    *error = U_UNSUPPORTED_ERROR;
}

void ucnv_setToUCallBack(UConverter *converter, UConverterToUCallback action, const void *context,
                         UConverterToUCallback *old_action, const void **old_context, UErrorCode *error)
{
    *error = U_UNSUPPORTED_ERROR;
}

void ucnv_setFromUCallBack(UConverter *converter, UConverterFromUCallback action, const void *context,
                           UConverterFromUCallback *old_action, const void **old_context, UErrorCode *error)
{
    *error = U_UNSUPPORTED_ERROR;
}

void UCNV_TO_U_CALLBACK_STOP(const void *context, UConverterToUnicodeArgs *arguments, const char *units, int32_t length,
                             UConverterCallbackReason reason, UErrorCode *error)
{
}

void UCNV_FROM_U_CALLBACK_STOP(const void *context, UConverterFromUnicodeArgs *arguments, const UChar *units,
                               int32_t length, UChar32 code_point, UConverterCallbackReason reason, UErrorCode *error)
{
}
/* NOLINTEND */
