/* Without privilege, overlayfs will not rename a directory that has a lower layer. So init copies it up. */
#pragma once

#include "sandbox/init/spec.h"

/*
 * Answers one request on SERVICE, a path in a staged workdir or in scratch space, by recreating that
 * directory in the upper layer. The reply is one byte. Returns -1 when there will be no more requests.
 */
int copy_up_serve(int service, int root, const struct jail_spec *spec);
