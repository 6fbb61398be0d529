/*
 * An empty file or directory that stands in the user's tree only so that something can be mounted on it. It
 * is known by its time of modification, so whoever writes to it makes it an ordinary one. Calls that need the
 * same one share it by flock(2), and the last removes it.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

bool placeholder_is(int parent, const char *name);
/* The same, for one who knows that it is no directory with entries. A tool can set the time of its own. */
bool placeholder_has_mark(const struct stat *status);
/* These two return a descriptor that keeps it in place, and set errno. */
int placeholder_make(int parent, const char *name, bool directory);
int placeholder_share(int parent, const char *name);
/* Closes *HELD, which may be -1, and removes NAME if it is a placeholder that nobody else keeps. */
void placeholder_release(int *held, int parent, const char *name);
/* Removes NAME if it is a placeholder, whoever keeps it. */
void placeholder_remove(int parent, const char *name);
