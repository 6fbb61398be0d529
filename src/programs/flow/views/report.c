/* tooljail-flow report */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/flow/views/page.h"
#include "programs/flow/views/views.h"

/* A report is often saved in the workdir, where a tool may have left a link in its way. */
static int save(const struct view *view, struct error *err)
{
    const char *path = view->settings.output;
    struct stat file, ledger;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (fd < 0 ? errno == ELOOP || errno == ENXIO
               : fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) || file.st_nlink > 1)
        return error_set(err, 0, "%s is a link or a special file; remove it, or redirect the output", path);
    if (fd >= 0 && stat(view->ledger.path, &ledger) == 0 && ledger.st_dev == file.st_dev &&
        ledger.st_ino == file.st_ino)
        return error_set(err, 0, "%s is the ledger; name another file", path);
    if (fd < 0 || ftruncate(fd, 0) < 0 || fd_write_all(fd, view->out.data, view->out.length) < 0)
        return error_set(err, errno, "write %s", path);
    return 0;
}

static int report(struct view *view, struct error *err)
{
    if (page_add(&view->out, &view->runs[0], &view->ledger, err) < 0 ||
        (view->settings.output && save(view, err) < 0))
        return -1;
    if (view->settings.output)
        buffer_free(&view->out);
    return 0;
}

int view_report(char **argv)
{
    static const struct option_row rows[] = {
        {"--output", 'o', "FILE", FIELD(OPTION_TEXT, output),
         "write the page there, not to the standard output"},
        LEDGER_ROW,
        HELP_ROW,
        {.name = NULL},
    };
    static const struct view_command command = {
        "report [OPTIONS] ID", "Makes one self-contained HTML page of a run and its children.", rows, 1,
        report};
    return view_main(&command, argv);
}
