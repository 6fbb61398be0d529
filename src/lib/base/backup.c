/* The names of backups. */
#include "lib/base/backup.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/path.h"

const struct backup_form backup_forms[] = {
    {"", "~"},    {"", ".bak"},  {"", ".backup"}, {"", ".old"}, {"", ".orig"}, {"", ".save"},
    {"", ".tmp"}, {".", ".swp"}, {"", ".swp"},    {"#", "#"},   {NULL, NULL},
};

bool backup_original(char out[PATH_MAX], const char *path)
{
    const char *name = path_name(path);
    size_t length = strlen(name);
    for (const struct backup_form *form = backup_forms; form->before; form++) {
        size_t before = strlen(form->before), after = strlen(form->after);
        if (length <= before + after || strcmp(name + length - after, form->after) != 0 ||
            strncmp(name, form->before, before) != 0)
            continue;
        /* Vim adds no second leading dot: .env.swp is the backup of .env, and .key.pem.swp of key.pem. */
        if (form->before[0] == '.' && !memchr(name + 1, '.', length - after - 1))
            continue;
        snprintf(out, PATH_MAX, "%.*s%.*s", (int)(name - path), path, (int)(length - before - after),
                 name + before);
        return true;
    }
    return false;
}
