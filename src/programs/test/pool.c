/* Runs cases side by side. */
#include "programs/test/pool.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

struct pool_worker {
    pid_t pid; /* 0: free */
    int record;
    size_t index;
};

static int start(struct pool_worker *worker, const struct run_config *config, const struct test_case *test,
                 struct error *err)
{
    worker->record = memfd_create("record", MFD_CLOEXEC);
    worker->pid = worker->record < 0 ? -1 : process_fork();
    if (worker->pid == 0)
        _exit(text_write_json_line(worker->record, case_record_run(config, test)) < 0);
    return worker->pid < 0 ? error_set(err, errno, "start a case (try fewer --jobs)") : 0;
}

/* Waits for one of JOBS, and puts its record in its place in RECORDS. */
static void finish_one(struct pool_worker *jobs, const struct case_list *cases, json_t *records)
{
    pid_t pid = wait(NULL);
    for (struct pool_worker *worker = jobs; worker < jobs + POOL_MAX_JOBS; worker++) {
        if (worker->pid != pid)
            continue;
        json_t *record = text_read_json_file(worker->record);
        if (!record)
            record = case_record_without_run(&cases->items[worker->index], "failed",
                                             "its runner was killed; if memory ran out, try fewer --jobs");
        json_array_set_new(records, worker->index, record);
        fd_close(&worker->record);
        worker->pid = 0;
    }
}

int pool_run(struct test_report *report, const struct case_list *cases, const struct run_config *config,
             size_t jobs, struct error *err)
{
    struct pool_worker workers[POOL_MAX_JOBS] = {0};
    AUTO_JSON json_t *records = json_array();
    for (size_t reported = 0; reported < cases->count;) {
        for (struct pool_worker *worker = workers; worker < workers + jobs; worker++) {
            if (worker->pid || json_array_size(records) == cases->count)
                continue;
            worker->index = json_array_size(records);
            json_array_append_new(records, json_null());
            if (start(worker, config, &cases->items[worker->index], err) < 0)
                return -1;
        }
        finish_one(workers, cases, records);
        for (; json_is_object(json_array_get(records, reported)); reported++)
            report_add(report, json_array_get(records, reported));
    }
    return 0;
}
