/* The exit statuses that are tooljail's own, and not a tool's. */
#pragma once

enum {
    STATUS_NEEDS_APPROVAL = 75,
    STATUS_REFUSED = 125
};
