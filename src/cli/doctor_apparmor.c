/* The AppArmor profile for the executable that is running, and the commands that load it. */
#include "cli/doctor_apparmor.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/apparmor_profile.h"

struct subject {
    char path[PATH_MAX];
    char name[PATH_MAX]; /* as in usr.bin.tooljail, so that each copy has a profile of its own */
};

static int identify(struct subject *out, struct error *err)
{
    *out = (struct subject){0};
    if (readlink("/proc/self/exe", out->path, sizeof out->path - 1) < 0)
        return error_set(err, errno, "read /proc/self/exe");
    for (size_t i = 1; out->path[i]; i++) {
        char letter = out->path[i];
        /* As a pattern, the path could match other programs too. */
        if (iscntrl((unsigned char)letter) || strchr("*?[]{}^\"\\", letter))
            return error_set(err, 0, "AppArmor would take %s for a pattern; move tooljail to a plainer path",
                             out->path);
        out->name[i - 1] = (char)(isalnum((unsigned char)letter) || letter == '-' ? letter : '.');
    }
    return 0;
}

int doctor_apparmor_profile(struct buffer *out, struct error *err)
{
    struct subject subject;
    if (identify(&subject, err) < 0)
        return -1;
    buffer_printf(out, APPARMOR_PROFILE, subject.name, subject.path);
    return 0;
}

int doctor_apparmor_commands(struct string_list *out, struct arena *arena, struct error *err)
{
    struct subject subject;
    if (identify(&subject, err) < 0)
        return -1;
    AUTO_BUFFER struct buffer self = {0};
    text_add_shell_word(&self, subject.path);
    const char *file = arena_printf(arena, "/etc/apparmor.d/%s", subject.name);
    LIST_ADD(arena, out, arena_printf(arena, "%s doctor --apparmor-profile | sudo tee %s", self.data, file));
    LIST_ADD(arena, out, arena_printf(arena, "sudo apparmor_parser --replace %s", file));
    return 0;
}
