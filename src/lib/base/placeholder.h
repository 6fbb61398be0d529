/*
 * An empty file or directory that is made in the user's tree only to serve as a mount point. It is recognized
 * by a fixed mtime, so writing to it makes it an ordinary file. Calls that need the same one share it by
 * flock(2), and the last removes it.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

bool placeholder_is(int parent, const char *name);
/* The same without checking that a directory is empty. A tool can forge the mtime on its own files. */
bool placeholder_has_mark(const struct stat *status);
/* These two return a descriptor with a shared lock, which keeps it from removal. They set errno. */
int placeholder_make(int parent, const char *name, bool directory);
int placeholder_share(int parent, const char *name);
/* Closes *HELD, which may be -1, and removes NAME if it is a placeholder that nobody else has locked. */
void placeholder_release(int *held, int parent, const char *name);
/* Removes NAME if it is a placeholder, locked or not. */
void placeholder_remove(int parent, const char *name);
