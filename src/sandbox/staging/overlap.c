/* What the host did during a staged call to the files that the tool has in its layer. */
#include "sandbox/staging/overlap.h"

#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/staging/fingerprints.h"

/* If the host has not used the database, SQLite's checkpoint is a change like any other. */
static void find_reader(struct overlap *overlap, const struct database *database)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    int workdir = overlap->originals->workdir;
    const char *paths[COUNT(suffixes)];
    bool is_in_use = false;
    if (!databases_was_only_read(database, overlap->originals->layer))
        return;
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        paths[i] = arena_printf(overlap->arena, "%s%s", database->path, suffixes[i]);
        struct file file = {.path = paths[i]};
        if (files_stat(workdir, file.path, &file.status) < 0)
            is_in_use |= overlap_host_removed(overlap, file.path);
        else
            is_in_use |= time_window_covers(overlap->window, file.status.st_ctim) ||
                         writers_find(overlap->writers, workdir, &file) != WRITER_NONE;
    }
    for (size_t i = 0; i < COUNT(paths) && is_in_use; i++)
        LIST_ADD(overlap->arena, &overlap->only_read, paths[i]);
}

void overlap_find_readers(struct overlap *overlap)
{
    for (size_t i = 0; i < overlap->originals->databases.count; i++)
        find_reader(overlap, &overlap->originals->databases.items[i]);
}

static bool is_in_maybe_moved(const struct overlap *overlap, const char *path)
{
    return overlap->maybe_moved && path_within(path, overlap->maybe_moved) &&
           strcmp(path, overlap->maybe_moved) != 0;
}

/* A rename updates the ctime of the directory and of its new parent, but of nothing beneath it. */
void overlap_enter_directory(struct overlap *overlap, const struct file *real, bool is_copy)
{
    const struct originals *originals = overlap->originals;
    char parent[PATH_MAX];
    struct stat status;
    if (!real->path[1] || is_in_maybe_moved(overlap, real->path) ||
        !time_window_covers(overlap->window, real->status.st_ctim))
        return;
    /* Other work updates both too, and without originals every file in it would be a conflict. */
    if (is_copy && !originals->sees_calls)
        return;
    if (files_stat(originals->workdir, path_parent(parent, real->path), &status) < 0 ||
        time_window_covers(overlap->window, status.st_ctim))
        overlap->maybe_moved = real->path;
}

/* What cannot be read differs. */
static bool has_contents(const struct overlap *overlap, int root, const struct file *file, const char *wanted)
{
    return wanted && overlap->hasher && fingerprint_matches(wanted, overlap->hasher, root, file, false);
}

const char *overlap_contents_to_check(const struct overlap *overlap, const char *path)
{
    if (!overlap->originals->workdir_is_tmpfs || !overlap->hasher)
        return NULL;
    return originals_find(overlap->originals, path)->contents;
}

bool overlap_host_changed(const struct overlap *overlap, const struct file *real)
{
    const struct original *original = originals_find(overlap->originals, real->path);
    if (time_window_covers(overlap->window, real->status.st_ctim))
        return true;
    if (!original->existed)
        return is_in_maybe_moved(overlap, real->path);
    if (!originals_is_same_file(original, &real->status))
        return true;
    const char *contents = overlap_contents_to_check(overlap, real->path);
    return contents && !has_contents(overlap, overlap->originals->workdir, real, contents);
}

bool overlap_host_removed(const struct overlap *overlap, const char *path)
{
    return originals_find(overlap->originals, path)->existed;
}

bool overlap_only_opened(const struct overlap *overlap, const struct file *file)
{
    const struct originals *originals = overlap->originals;
    const struct original *original = originals_find(overlap->originals, file->path);
    return originals_is_unwritten(original, &file->status) &&
           (!originals->layer_is_tmpfs || has_contents(overlap, originals->layer, file, original->contents));
}

/* The name, or the source file, decides what these hold: git's objects and packs, and Python's bytecode. */
static bool is_derived(const char *path)
{
    static const char *const patterns[] = {
        "*/objects/[0-9a-f][0-9a-f]/[0-9a-f]?????????????????????????????????????*", /* 40 digits or more */
        "*/objects/pack/pack-*", "*/__pycache__/*.pyc"};
    return glob_match_any(STRING_LIST(patterns), path, 0);
}

bool overlap_is_one_change(const struct overlap *overlap, const struct file *file)
{
    const struct original *original = originals_find(overlap->originals, file->path);
    if (is_derived(file->path))
        return true;
    /* Neither changed the contents. A newer original proves nothing: the tool may have read an older. */
    return original->contents && !time_window_covers(overlap->window, original->changed) &&
           has_contents(overlap, overlap->originals->layer, file, original->contents);
}

bool overlap_removed_own(const struct overlap *overlap, const struct file *real)
{
    const struct original *original = originals_find(overlap->originals, real->path);
    if (original->is_new)
        return true;
    /* For a git whose system calls were not observed. */
    return !original->existed && strcmp(path_name(real->path), "index.lock") == 0 &&
           time_window_covers(overlap->window, real->status.st_ctim);
}
