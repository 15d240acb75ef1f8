/* Who may change a file. */
#include "base/platform/descriptors.h"
#include "base/platform/windows/win32.h"

#include <aclapi.h>
#include <sddl.h>

union user {
    TOKEN_USER token;
    char bytes[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
};

static bool find_user(union user *user)
{
    HANDLE token;
    DWORD bytes;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return false;
    const bool is_found = GetTokenInformation(token, TokenUser, user, sizeof *user, &bytes);
    CloseHandle(token);
    return is_found;
}

PSECURITY_DESCRIPTOR private_security(void)
{
    union user user;
    char *name, rules[300];
    if (!find_user(&user) || !ConvertSidToStringSidA(user.token.User.Sid, &name))
        return NULL;
    (void)snprintf(rules, sizeof rules, "D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;%s)", name);
    LocalFree(name);
    PSECURITY_DESCRIPTOR security = NULL;
    ConvertStringSecurityDescriptorToSecurityDescriptorA(rules, SDDL_REVISION_1, &security, NULL);
    return security;
}

static bool is_trusted(PSID who, const union user *user)
{
    return EqualSid(who, user->token.User.Sid) || IsWellKnownSid(who, WinBuiltinAdministratorsSid) ||
           IsWellKnownSid(who, WinLocalSystemSid) || IsWellKnownSid(who, WinCreatorOwnerRightsSid);
}

static bool lets_others_write(ACE_HEADER *entry, const union user *user)
{
    const DWORD changes = FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_DELETE_CHILD | DELETE | WRITE_DAC | WRITE_OWNER |
                          GENERIC_WRITE | GENERIC_ALL;
    if (entry->AceType == ACCESS_DENIED_ACE_TYPE || entry->AceFlags & INHERIT_ONLY_ACE)
        return false;
    ACCESS_ALLOWED_ACE *grant = (ACCESS_ALLOWED_ACE *)entry;
    return entry->AceType != ACCESS_ALLOWED_ACE_TYPE || (grant->Mask & changes && !is_trusted(&grant->SidStart, user));
}

bool descriptor_is_private(int descriptor)
{
    union user user;
    PSID owner;
    PACL list;
    PSECURITY_DESCRIPTOR security;
    if (!find_user(&user) ||
        GetSecurityInfo(handle_of(descriptor), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                        &owner, NULL, &list, NULL, &security) != ERROR_SUCCESS)
        return false;
    /* Without a list, as on FAT, everyone may do everything. */
    bool is_private = owner && list && is_trusted(owner, &user);
    for (DWORD i = 0; is_private && i < list->AceCount; i++) {
        void *entry;
        is_private = GetAce(list, i, &entry) && !lets_others_write(entry, &user);
    }
    LocalFree(security);
    return is_private;
}

void descriptor_copy_permissions(int descriptor, const char *path)
{
    wchar_t *from = to_long_path(AT_FDCWD, path), *to = to_long_path(descriptor, ".");
    DWORD bytes = 0;
    if (from && to)
        GetFileSecurityW(from, DACL_SECURITY_INFORMATION, NULL, 0, &bytes);
    PSECURITY_DESCRIPTOR security = bytes ? malloc(bytes) : NULL;
    if (security && GetFileSecurityW(from, DACL_SECURITY_INFORMATION, security, bytes, &bytes))
        SetFileSecurityW(to, DACL_SECURITY_INFORMATION, security);
    free(security);
    free(from);
    free(to);
}
