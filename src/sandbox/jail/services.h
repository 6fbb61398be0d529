/* Requests that init serves on a socket of their own. Each waits for the reply. */
#pragma once

#include "sandbox/init/protocol.h"

/* On JAIL_OVERLAY: copies up the directory at PATH, so that it can be renamed. */
void services_copy_up(int service, const char *path);
/*
 * On JAIL_PAIRS: a pair of Unix stream sockets that the tool may be given. A socket stays in the namespace
 * that it was made in, and one of the host's would show the host's interfaces and abstract names.
 */
int services_socket_pair(int service, int ends[2]);
/* On JAIL_REVIEW. PATH is in the jail, and FDS is NULL but for REVIEW_OPEN. Sets errno. */
int services_review_mount(int service, enum review_mount_action action, const char *path, int fds[2]);
