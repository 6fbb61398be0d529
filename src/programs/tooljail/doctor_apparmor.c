/* The AppArmor profile for the executable that is running, and the commands that load it. */
#include "programs/tooljail/doctor_apparmor.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/helper.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "programs/tooljail/apparmor_profile.h"

struct apparmor_subject {
    char path[PATH_MAX];
    char name[PATH_MAX]; /* as in usr.bin.tooljail, so that each copy has a profile of its own */
};

/* As a pattern, the path could match other programs too. */
static int check_plain(const char *path, struct error *err)
{
    for (const char *letter = path; *letter; letter++)
        if (iscntrl((unsigned char)*letter) || strchr("*?[]{}^\"\\", *letter))
            return error_set(err, 0, "AppArmor would take %s for a pattern; move tooljail to a plainer path",
                             path);
    return 0;
}

static int identify(struct apparmor_subject *out, struct error *err)
{
    *out = (struct apparmor_subject){0};
    if (helper_self(out->path, err) < 0 || check_plain(out->path, err) < 0)
        return -1;
    for (size_t i = 1; out->path[i]; i++) {
        char letter = out->path[i];
        out->name[i - 1] = (char)(isalnum((unsigned char)letter) || letter == '-' ? letter : '.');
    }
    return 0;
}

/* AppArmor knows a program by its path with no link in it. */
static int find_helpers(char directory[PATH_MAX], struct error *err)
{
    char found[PATH_MAX], real[PATH_MAX];
    if (helper_find(found, "tooljail-gateway", err) < 0)
        return -1;
    if (!realpath(found, real))
        return error_set(err, errno, "resolve %s", found);
    return check_plain(path_parent(directory, real), err);
}

int doctor_apparmor_profile(struct buffer *out, struct error *err)
{
    struct apparmor_subject subject;
    char helpers[PATH_MAX];
    if (identify(&subject, err) < 0 || find_helpers(helpers, err) < 0)
        return -1;
    const char *values[][2] = {{"@NAME@", subject.name}, {"@PATH@", subject.path}, {"@HELPERS@", helpers}};
    for (const char *rest = APPARMOR_PROFILE; *rest;) {
        size_t i = 0;
        while (i < COUNT(values) && strncmp(rest, values[i][0], strlen(values[i][0])) != 0)
            i++;
        if (i < COUNT(values)) {
            buffer_add_text(out, values[i][1]);
            rest += strlen(values[i][0]);
        } else {
            buffer_add(out, rest++, 1);
        }
    }
    return 0;
}

int doctor_apparmor_commands(struct string_list *out, struct arena *arena, struct error *err)
{
    struct apparmor_subject subject;
    if (identify(&subject, err) < 0)
        return -1;
    const char *self = text_shell_word(arena, subject.path);
    const char *file = arena_printf(arena, "/etc/apparmor.d/%s", subject.name);
    LIST_ADD(arena, out, arena_printf(arena, "%s doctor --apparmor-profile | sudo tee %s", self, file));
    LIST_ADD(arena, out, arena_printf(arena, "sudo apparmor_parser --replace %s", file));
    return 0;
}
