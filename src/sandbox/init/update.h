/* Brings the jail of a session up to date with the host. */
#pragma once

#include "sandbox/init/init.h"

/* Each serves the request of its name, which brought the descriptors FDS. */
int update_masks(struct init *init, const int *fds, struct error *err);
void update_open_skeleton(const struct init *init, int number, const int *fds);
/* Has the overlays look their names up anew. */
void update_refresh(const struct init *init);
/* For any jail: the same as update_refresh, for the one mounted at OVERLAY. */
void update_forget_names(const struct init *init, const char *overlay);
