/* The dispatcher's clients that have no state of their own. Their owner is the struct observer. */
#pragma once

#include "sandbox/monitor/observer.h"

/* refused_call.c. Gives EPERM to every call that is not known to be merely watched. */
notify_client refused_call_handle;

/* access_check.c. All only log, but for access_check_files, which also refuses what no mount can. */
notify_client access_check_open_limit, access_check_stat, access_check_connect, access_check_files;

/* Each in the file of its name. */
notify_client sysinfo_handle, fstatfs_handle, scripts_handle, overlay_rename_handle;

/* own_names.c. Under a tripwire it gets each call that is to continue, whichever client has decided that. */
notify_client own_names_handle;
/* Whether PATH is a directory in scratch space that the tripwire has too. */
bool own_names_is_mirrored(const struct observer *observer, const char *path);
/* Whether the jail's directory at PATH is known not to be empty. */
bool own_names_has_entries(const struct observer *observer, const char *path);
