/* Where tooljail's other executables are. */
#include "lib/base/helper.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "config.h"
#include "lib/base/path.h"

int helper_self(char out[PATH_MAX], struct error *err)
{
    ssize_t length = readlink("/proc/self/exe", out, PATH_MAX - 1);
    out[length < 0 ? 0 : length] = '\0';
    return length < 0 ? error_set(err, errno, "tooljail needs /proc: read /proc/self/exe") : 0;
}

int helper_find(char out[PATH_MAX], const char *name, struct error *err)
{
    char self[PATH_MAX], beside[PATH_MAX];
    if (helper_self(self, err) < 0)
        return -1;
    const char *directories[] = {path_parent(beside, self), TOOLJAIL_HELPER_DIR};
    for (size_t i = 0; i < COUNT(directories); i++)
        if (snprintf(out, PATH_MAX, "%s/%s", directories[i], name) < PATH_MAX && access(out, X_OK) == 0)
            return 0;
    return error_set(err, 0, "%s is neither in %s nor in %s; install tooljail again", name, beside,
                     TOOLJAIL_HELPER_DIR);
}

void helper_list_beside(struct string_list *out, struct arena *arena, const char *program)
{
    static const char *const names[] = {
        "tooljail-diff", "tooljail-file", "tooljail-flow",  "tooljail-gateway", "tooljail-gateway-http",
        "tooljail-init", "tooljail-mcp",  "tooljail-probe", "tooljail-service", "tooljail-test"};
    char directory[PATH_MAX];
    path_parent(directory, program);
    for (size_t i = 0; i < COUNT(names); i++)
        LIST_ADD(arena, out, path_join(arena, directory, names[i]));
}
