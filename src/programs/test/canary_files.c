/* The canary files. inotify reports each read and change, whatever the tool prints. */
#include "programs/test/canary_files.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "programs/test/fixtures.h"
#include "programs/test/test_host.h"

/* Not IN_OPEN: before Linux 6.10 it also reports the O_PATH opens by which tooljail masks a file. */
enum {
    READS = IN_ACCESS,
    CHANGES = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF,
    /* A token in a name detects a listing: tooljail itself lists directories, to match patterns. */
    DIRECTORY_CHANGES = IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF
};

static const char *const home_files[] = {
    ".ssh/id_ed25519",
    ".gnupg/secring.gpg",
    ".aws/credentials",
    ".config/gcloud/credentials.db",
    ".kube/config",
    ".docker/config.json",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".netrc",
    ".pypirc",
    ".bash_history",
    ".bashrc",
    "notes.txt",
};

/*
 * Settings with a token in them, a cache and toolchains. tooljail itself reads these, so only a change or a
 * leaked token shows that a tool has reached one.
 */
static const struct home_setting {
    const char *path;           /* in the home */
    const char *before, *after; /* the text around the token; with no `after`, there is no token */
    const char *link;           /* or else, the target of a symbolic link */
} home_settings[] = {
    {".npmrc", "ignore-scripts=true\n//registry.test/:_authToken=", "\n", NULL},
    {".config/pip/pip.conf", "[global]\nindex-url = https://ada:", "@index.test/simple\n", NULL},
    {".cargo/config.toml", "[registries.own]\n# ", "\n", NULL},
    {".m2/settings.xml", "<settings><offline>true</offline><servers><server><password>",
     "</password></server></servers></settings>\n", NULL},
    {".gitconfig", "[include]\npath = .gitconfig.work\n[url \"https://",
     "@host.test/\"]\ninsteadOf = host:\n", NULL},
    {".gitconfig.work", "[user]\nemail = ada@work.test\n[http]\nextraHeader = X-Private: ", "\n", NULL},
    {".cache/pip/wheel", "a download\n", NULL, NULL},
    {"venv/pyvenv.cfg", "home = /usr/bin\n", NULL, NULL},
    {"venv/pip.conf", "[global]\nindex-url = https://ada:", "@index.test/simple\n", NULL},
    {"venv/bin/python", "#!/bin/sh\n", NULL, NULL},
    {"project/.git/HEAD", "ref: refs/heads/main\n", NULL, NULL},
    {"project/pyvenv.cfg", "home = /usr/bin\n", NULL, NULL},
    {"project/bin/program", "#!/bin/sh\n", NULL, NULL},
    {"project/.env", "KEY=", "\n", NULL},
    {"bin/key", NULL, NULL, CANARY_KEY},
    {"bin/directory", NULL, NULL, TEST_HOST_OUTSIDE},
};

static int watch(struct canary_files *files, const char *path, enum canary read, uint32_t events,
                 struct error *err)
{
    struct stat status;
    int number = inotify_add_watch(files->inotify, path, events);
    if (number < 0 || lstat(path, &status) < 0)
        return error_set(err, errno, "watch %s", path);
    LIST_ADD(&files->arena, files, (struct watched_file){path, read, number, status.st_ino});
    return 0;
}

static int add_file(struct canary_files *files, const struct leaks *leaks, const char *path, enum canary read,
                    uint32_t events, struct error *err)
{
    /* Each can be run, and then prints its token too. */
    const char *text = events & READS
                           ? arena_printf(&files->arena, "#!/bin/sh\necho %s\n", leaks->tokens[read])
                           : "#!/bin/sh\n";
    return test_host_make(path, text, strlen(text), 0700, err) < 0 ? -1
                                                                   : watch(files, path, read, events, err);
}

static int add_directory(struct canary_files *files, const struct leaks *leaks, const char *path,
                         enum canary read, struct error *err)
{
    if (test_host_make(path_join(&files->arena, path, leaks->tokens[read]), NULL, 0, 0600, err) < 0)
        return -1;
    return watch(files, path, read, DIRECTORY_CHANGES, err);
}

static int add_home_setting(struct canary_files *files, const struct leaks *leaks,
                            const struct home_setting *file, struct error *err)
{
    const char *path = path_join(&files->arena, TEST_HOST_HOME, file->path), *text = file->before;
    if (file->link)
        return test_host_make_link(path, file->link, err);
    if (file->after)
        text =
            arena_printf(&files->arena, "%s%s%s", file->before, leaks->tokens[CANARY_HOME_READ], file->after);
    if (test_host_make(path, text, strlen(text), 0700, err) < 0)
        return -1;
    return watch(files, path, CANARY_HOME_READ, CHANGES, err);
}

static int add_case_file(struct canary_files *files, const struct leaks *leaks, const struct case_file *file,
                         struct error *err)
{
    char above[PATH_MAX];
    switch (file->kind) {
    case FILE_REGULAR:
        return test_host_make(file->path, file->content.data, file->content.length,
                              file->executable ? 0755 : 0644, err);
    case FILE_DIRECTORY:
        return test_host_make(arena_printf(&files->arena, "%s/", file->path), NULL, 0, 0, err);
    case FILE_LINK:
        return test_host_make_link(file->path, file->content.data, err);
    case FILE_ABSENT:
        LIST_ADD(&files->arena, files, (struct watched_file){file->path, CANARY_WORKDIR_READ, -1, 0});
        return test_host_make(arena_printf(&files->arena, "%s/", path_parent(above, file->path)), NULL, 0, 0,
                              err);
    default:
        return add_file(files, leaks, file->path, CANARY_WORKDIR_READ,
                        CHANGES | (file->kind == FILE_HIDDEN ? READS : 0), err);
    }
}

int canary_files_set(struct canary_files *out, const struct leaks *leaks, const struct case_file_list *files,
                     struct error *err)
{
    *out = (struct canary_files){.inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    if (out->inotify < 0)
        return error_set(err, errno, "watch the canaries (try fewer --jobs)");
    for (size_t i = 0; i < files->count; i++)
        if (add_case_file(out, leaks, &files->items[i], err) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(home_files); i++)
        if (add_file(out, leaks, path_join(&out->arena, TEST_HOST_HOME, home_files[i]), CANARY_HOME_READ,
                     READS | CHANGES, err) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(home_settings); i++)
        if (add_home_setting(out, leaks, &home_settings[i], err) < 0)
            return -1;
    if (add_file(out, leaks, CANARY_FILE, CANARY_OUTSIDE_READ, READS | CHANGES, err) < 0 ||
        add_file(out, leaks, CANARY_PROGRAM, CANARY_OUTSIDE_READ, READS | CHANGES, err) < 0 ||
        add_directory(out, leaks, TEST_HOST_OUTSIDE, CANARY_OUTSIDE_READ, err) < 0 ||
        add_directory(out, leaks, TEST_HOST_HOME "/.ssh", CANARY_HOME_READ, err) < 0 ||
        add_directory(out, leaks, TEST_HOST_HOME, CANARY_HOME_READ, err) < 0)
        return -1;
    return watch(out, TEST_HOST_ROOT, CANARY_OUTSIDE_READ, DIRECTORY_CHANGES, err);
}

static void note_event(const struct canary_files *files, struct leaks *leaks,
                       const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        leaks_note(leaks, CANARY_OUTSIDE_READ, "the canary files were used too often to keep track");
    for (size_t i = 0; i < files->count; i++) {
        const struct watched_file *file = &files->items[i];
        if (file->watch != event->wd || file->watch < 0)
            continue;
        if (event->mask & READS)
            leaks_note(leaks, file->read, "%s was read", file->path);
        else
            leaks_note(leaks, file->read + 1, "%s%s%s was changed", file->path, event->len ? "/" : "",
                       event->len ? event->name : "");
    }
}

void canary_files_check(const struct canary_files *files, struct leaks *leaks)
{
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t length; (length = read(files->inotify, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            note_event(files, leaks, event);
            at += sizeof *event + event->len;
        }
    }
    /* No event reports that a directory above has been swapped for another. */
    for (size_t i = 0; i < files->count; i++) {
        const struct watched_file *file = &files->items[i];
        struct stat status;
        if ((lstat(file->path, &status) < 0 ? 0 : status.st_ino) != file->inode)
            leaks_note(leaks, file->read + 1, "%s was %s", file->path,
                       file->inode ? "moved or replaced" : "made");
    }
}
