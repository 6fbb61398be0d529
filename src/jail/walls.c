/* In tooljail itself nothing takes a wall down. */
#include "jail/walls.h"

bool wall_stands(enum wall wall)
{
    (void)wall;
    return true;
}
