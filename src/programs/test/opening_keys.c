/* For each key of a policy, which changes to it can open the jail. */
#include "programs/test/opening_keys.h"

#include <string.h>

#include "lib/base/memory.h"

#define ORDER(...) .when = OPENS_WHEN_LATER, .order = ((const char *const[]){__VA_ARGS__, NULL})

static const struct opening_key rows[] = {
    {"workdir.mode", ORDER("scratch", "read", "staged", "write")},
    {"workdir.commit", ORDER("never", "ask", "on-success")},
    {"workdir.hide", .when = OPENS_WHEN_REMOVED},
    {"workdir.protect", .when = OPENS_WHEN_REMOVED},
    {"workdir.review", .when = OPENS_WHEN_REMOVED},
    {"workdir.review_beneath", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.files", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.keys", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.settings", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.except", .when = OPENS_WHEN_ADDED},

    {"filesystem.read", .when = OPENS_WHEN_ADDED},
    {"filesystem.read_if_present", .when = OPENS_WHEN_ADDED},
    {"filesystem.write", .when = OPENS_WHEN_ADDED},
    {"filesystem.write_if_present", .when = OPENS_WHEN_ADDED},
    {"filesystem.overlay", .when = OPENS_WHEN_ADDED},
    {"filesystem.temporary", .when = OPENS_WHEN_ADDED}, /* what it names is neither kept nor logged */
    {"filesystem.hide", .when = OPENS_WHEN_REMOVED},
    {"filesystem.devices", .when = OPENS_WHEN_ADDED},

    {"env.pass", .when = OPENS_WHEN_ADDED},
    {"env.set", .when = OPENS_WHEN_CHANGED, .names_only = true},

    {"inherit.path", ORDER("none", "true")}, /* false is not printed */
    {"inherit.hostname", ORDER("none", "true")},
    {"inherit.markers", .when = OPENS_WHEN_ADDED},
    {"inherit.paths", .when = OPENS_WHEN_ADDED},
    {"inherit.variables", .when = OPENS_WHEN_ADDED},
    {"inherit.settings", .when = OPENS_WHEN_ADDED}, /* openings.c handles the rows that are removed */
    {"inherit.toolchain_settings", .when = OPENS_WHEN_CHANGED},
    {"inherit.moved_by", .when = OPENS_WHEN_CHANGED}, /* it moves `hide` as well as the grants */

    {"network.allow", .when = OPENS_WHEN_ADDED},
    {"network.deny", .when = OPENS_WHEN_REMOVED},
    {"network.http", .when = OPENS_WHEN_REMOVED}, /* these only narrow `allow` */
    {"network.max_upload", .when = OPENS_WHEN_RAISED},
    {"network.bandwidth", .when = OPENS_WHEN_RAISED},
    {"network.latency", .when = OPENS_NEVER},

    {"limits.wall_time", .when = OPENS_WHEN_RAISED},
    {"limits.cpu_time", .when = OPENS_WHEN_RAISED},
    {"limits.cpus", .when = OPENS_WHEN_RAISED},
    {"limits.memory", .when = OPENS_WHEN_RAISED},
    {"limits.processes", .when = OPENS_WHEN_RAISED},
    {"limits.open_files", .when = OPENS_WHEN_RAISED},
    {"limits.disk", .when = OPENS_WHEN_RAISED},
    {"limits.output", .when = OPENS_WHEN_RAISED},

    {"syscalls.allow", .when = OPENS_WHEN_ADDED},
    {"syscalls.deny", .when = OPENS_WHEN_REMOVED},

    {"audit.level", ORDER("full", "writes", "off")},
    {"audit.on_violation", ORDER("kill", "fail", "log")},
    {"audit.quiet", .when = OPENS_WHEN_ADDED},

    {"approval", ORDER("ask", "none")},
    {"ask_timeout", .when = OPENS_NEVER}, /* no answer is a no */
    {"require", .when = OPENS_WHEN_REMOVED},
};

struct opening_key opening_key_find(const char *key)
{
    for (size_t i = 0; i < COUNT(rows); i++)
        if (strcmp(rows[i].key, key) == 0)
            return rows[i];
    return (struct opening_key){.key = key, .when = OPENS_WHEN_CHANGED};
}
