/* For tooljail-weakened: takes down the walls that TOOLJAIL_WITHOUT names. */
#include <stdlib.h>
#include <string.h>

#include "jail/walls.h"

bool wall_stands(enum wall wall)
{
    static const char *const names[] = {[WALL_READ_ONLY_MOUNTS] = "read-only-mounts",
                                        [WALL_LANDLOCK] = "landlock",
                                        [WALL_OBSERVER] = "observer"};
    const char *without = getenv("TOOLJAIL_WITHOUT");
    return !without || !strstr(without, names[wall]);
}
