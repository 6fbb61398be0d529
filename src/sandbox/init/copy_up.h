/* Without privilege, overlayfs will not rename a directory that has a lower layer. So init copies it up. */
#pragma once

/*
 * Answers one request on SERVICE, a path beneath the overlay at WORKDIR, by recreating that directory in the
 * upper layer. The reply is one byte. Returns -1 when there will be no more requests.
 */
int copy_up_serve(int service, int root, const char *workdir);
