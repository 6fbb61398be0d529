/* Lets the tests show that each wall holds without its neighbours. */
#pragma once

#include <stdbool.h>

enum wall {
    WALL_READ_ONLY_MOUNTS,
    WALL_LANDLOCK,
    WALL_OBSERVER
};

/* Always true in tooljail (walls.c). The tests link another definition into an executable of their own. */
bool wall_stands(enum wall wall);
