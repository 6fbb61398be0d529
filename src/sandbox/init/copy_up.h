/* Without privilege, overlayfs will not rename a directory that has a lower layer. Lifting it mends that. */
#pragma once

/*
 * In init: answers one request on SERVICE, a path beneath the overlay at WORKDIR, by making that directory
 * anew in the upper layer. Returns -1 when there will be no more.
 */
int copy_up_serve(int service, int root, const char *workdir);
/* From the supervisor: asks for that, and waits. */
void copy_up_ask(int service, const char *path);
