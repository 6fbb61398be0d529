/* The classifier, with a plan that is written out here, and two trees that stand for the host and the jail.
 */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/jail/landlock.h"
#include "sandbox/monitor/classify.h"

/* A directory ends with "/", a socket with "=", a FIFO with "|", and a link has ">" and its target. */
static const char both_trees[] =
    "data/ data/file data/socket= data/fifo| dev/ dev/null home/ home/ada/ proc/ sys/ tmp/ "
    "work/ work/file work/socket= work/dir/ work/pinned/ work/pinned/config work/hidden work/closed/ "
    "work/late.key work/.env work/.npmrc work/script work/to-host>/srv/app/file work/to-file>file";
static const char host_only[] = "srv/ srv/app/ srv/app/file srv/app/sh dev/kvm sys/power tmp/old";
static const char jail_only[] = "home/ada/.gitconfig tmp/new";

static const struct rule hide = {
    .hides = true, .pattern = "/work/**/*.key", .key = "workdir.hide", .hint = "hidden"};
static const struct rule hide_ssh = {
    .hides = true, .pattern = "/home/ada/.ssh", .key = "filesystem.hide", .hint = "hidden"};
static const struct rule protect = {.key = "workdir.protect", .hint = "protected"};
static const struct rule secret = {
    .hides = true, .is_secret = true, .key = "workdir.secrets", .hint = "allow it with --read .env"};
static const struct rule filtered = {
    .is_secret = true, .copy = "", .key = "workdir.secrets", .hint = "a copy"};

struct fixture {
    struct arena arena;
    const char *base;
    struct plan plan;
    struct classifier classifier;
    struct finding finding;
};

static void make_entry(int root, char *name)
{
    char *end = name + strcspn(name, "=|>"), type = *end;
    *end = '\0';
    if (type == '>')
        assert_int_equal(symlinkat(end + 1, root, name), 0);
    else if (type)
        assert_int_equal(mknodat(root, name, (type == '=' ? S_IFSOCK : S_IFIFO) | 0644, 0), 0);
    else if (end[-1] == '/')
        assert_int_equal(mkdirat(root, name, 0755), 0);
    else
        assert_int_equal(mknodat(root, name, S_IFREG | 0644, 0), 0);
}

static int make_tree(struct fixture *fixture, const char *name, const char *own_entries)
{
    const char *path = path_join(&fixture->arena, fixture->base, name);
    assert_int_equal(mkdir(path, 0755), 0);
    int root = open(path, O_PATH | O_CLOEXEC);
    char *rest = arena_printf(&fixture->arena, "%s %s", both_trees, own_entries);
    for (char *entry; (entry = strsep(&rest, " "));)
        make_entry(root, entry);
    return root;
}

static void make_plan(struct plan *plan)
{
    const struct mount mounts[] = {
        {"/", .kind = MOUNT_SKELETON},
        {"/data", .kind = MOUNT_READ},
        {"/dev/null", .kind = MOUNT_DEVICE},
        {"/home/ada", .kind = MOUNT_SCRATCH},
        {"/home/ada/.gitconfig", MOUNT_FILE, .lost_credential = true},
        {"/proc", .kind = MOUNT_PROC},
        {"/tmp", .kind = MOUNT_SCRATCH},
        {"/work", .kind = MOUNT_WRITE},
    };
    const struct ruled_path masks[] = {{"/work/.env", &secret},
                                       {"/work/.npmrc", &filtered},
                                       {"/work/closed", &hide},
                                       {"/work/hidden", &hide},
                                       {"/work/pinned/config", &protect}};
    *plan = (struct plan){.workdir = "/work", .home = "/home/ada", .mode = WORKDIR_WRITE};
    for (size_t i = 0; i < COUNT(mounts); i++)
        LIST_ADD(&plan->arena, &plan->mounts, mounts[i]);
    for (size_t i = 0; i < COUNT(masks); i++)
        LIST_ADD(&plan->arena, &plan->masks, masks[i]);
    LIST_ADD(&plan->arena, &plan->pins, (struct ruled_path){"/work/pinned", &protect});
    LIST_ADD(&plan->arena, &plan->absent_names, (struct absent_name){"/work", "/work", ".bashrc", &protect});
    LIST_ADD(&plan->arena, &plan->hidden, &hide);
    LIST_ADD(&plan->arena, &plan->hidden, &hide_ssh);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_alloc(sizeof *fixture);
    umask(022);
    fixture->base = mkdtemp(arena_copy(&fixture->arena, "/tmp/tooljail-unit.XXXXXX"));
    make_plan(&fixture->plan);
    fixture->classifier = (struct classifier){.plan = &fixture->plan,
                                              .host_root = make_tree(fixture, "host", host_only),
                                              .jail_root = make_tree(fixture, "jail", jail_only),
                                              .landlock_abi = LANDLOCK_ABI_SOCKETS,
                                              .uid = geteuid(),
                                              .gid = getegid()};
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    int status = nftw(fixture->base, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    fd_close(&fixture->classifier.host_root);
    fd_close(&fixture->classifier.jail_root);
    arena_free(&fixture->plan.arena);
    arena_free(&fixture->arena);
    free(fixture);
    return status;
}

static struct mount *mount_at(struct fixture *fixture, const char *path)
{
    return &fixture->plan.mounts.items[plan_mount_at(&fixture->plan, path) - fixture->plan.mounts.items];
}

/* "allowed", or the verdict, the operation, the target and the rule. */
static const char *classify(struct fixture *fixture, struct access access)
{
    const struct finding *finding = &fixture->finding;
    enum access_verdict verdict = classify_access(&fixture->classifier, &access, &fixture->finding);
    if (verdict == VERDICT_NONE)
        return "allowed";
    if (finding->kind != FINDING_REFUSAL)
        return finding->kind == FINDING_LISTING ? "listing" : "filtered copy";
    return arena_printf(&fixture->arena, "%s %s %s %s", verdict == VERDICT_DENY ? "deny" : "refused",
                        finding->op, finding->target, finding->rule);
}

/* The arguments after EXPECTED initialize a struct access. */
#define EXPECT(expected, access_kind, ...)                                                                   \
    assert_string_equal(classify(*state, (struct access){access_kind, .path = __VA_ARGS__}), expected)
#define EXPECT_HINT(expected) assert_string_equal(((struct fixture *)*state)->finding.hint, expected)

TEST(every_kind_of_access_is_allowed_in_the_workdir_and_only_reads_in_a_read_grant)
{
    static const struct {
        enum access_kind kind;
        const char *name, *expected;
    } accesses[] = {
        {ACCESS_READ, "file", "allowed"},
        {ACCESS_EXEC, "file", "allowed"},
        {ACCESS_CONNECT, "socket", "refused connect /data/socket filesystem.write"},
        {ACCESS_WRITE, "file", "refused write /data/file filesystem.write"},
        {ACCESS_WRITE, "new", "allowed"},
        {ACCESS_OUTPUT, "file", "refused write /data/file filesystem.write"},
        {ACCESS_OUTPUT, "new", "refused write /data/new filesystem.write"},
        {ACCESS_METADATA, "file", "refused write /data/file filesystem.write"},
        {ACCESS_CREATE, "new", "refused write /data/new filesystem.write"},
        {ACCESS_CREATE, "file", "allowed"},
        {ACCESS_REMOVE, "file", "refused write /data/file filesystem.write"},
        {ACCESS_REMOVE, ".", "allowed"},
        {ACCESS_MOVE_FROM, "file", "refused write /data/file filesystem.write"},
        {ACCESS_MOVE_FROM, "new", "allowed"},
        {ACCESS_MOVE_TO, "file", "refused write /data/file filesystem.write"},
        {ACCESS_MOVE_TO, "new", "refused write /data/new filesystem.write"},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT(accesses); i++) {
        EXPECT("allowed", accesses[i].kind, path_join(&fixture->arena, "/work", accesses[i].name));
        EXPECT(accesses[i].expected, accesses[i].kind, path_join(&fixture->arena, "/data", accesses[i].name));
    }
}

TEST(a_hint_names_the_file_to_change_it_and_the_directory_to_change_its_name)
{
    EXPECT("refused write /data/file filesystem.write", ACCESS_OUTPUT, "/data/file");
    EXPECT_HINT("allow it with --write /data/file");
    EXPECT("refused write /data/file filesystem.write", ACCESS_REMOVE, "/data/file");
    EXPECT_HINT("allow it with --write /data");
    EXPECT("refused write /data/new filesystem.write", ACCESS_CREATE, "/data/new");
    EXPECT_HINT("allow it with --write /data");
}

TEST(a_missing_file_is_a_refusal_only_if_the_host_has_it)
{
    EXPECT("refused read /srv/app/file filesystem.read", ACCESS_READ, "/srv/app/file");
    EXPECT_HINT("allow it with --read /srv/app/file");
    EXPECT("allowed", ACCESS_READ, "/srv/app/other");
    EXPECT("refused exec /srv/app/sh filesystem.read", ACCESS_EXEC, "/srv/app/sh");
    EXPECT("refused write /srv/app/new filesystem.write", ACCESS_CREATE, "/srv/app/new");
    EXPECT("allowed", ACCESS_CREATE, "/srv/other/new");
    EXPECT("refused read /tmp/old filesystem.read", ACCESS_READ, "/tmp/old");
    EXPECT("allowed", ACCESS_REMOVE, "/tmp/old");
    EXPECT("allowed", ACCESS_OUTPUT, "/tmp/old");
    EXPECT("allowed", ACCESS_READ, "/proc/1/status");
}

TEST(a_link_is_followed_unless_the_call_acts_on_the_link)
{
    EXPECT("refused read /srv/app/file filesystem.read", ACCESS_READ, "/work/to-host");
    EXPECT("allowed", ACCESS_READ, "/work/to-file");
    EXPECT("allowed", ACCESS_READ, "/work/to-host", .keeps_link = true);
    EXPECT("allowed", ACCESS_REMOVE, "/work/to-host");
    EXPECT("allowed", ACCESS_MOVE_TO, "/work/to-host");
}

TEST(a_hidden_name_is_refused_whether_or_not_it_exists_or_has_a_mask)
{
    EXPECT("deny read /work/hidden workdir.hide", ACCESS_READ, "/work/hidden");
    EXPECT("deny read /work/late.key workdir.hide", ACCESS_READ, "/work/late.key");
    EXPECT("deny write /work/dir/new.key workdir.hide", ACCESS_CREATE, "/work/dir/new.key");
    EXPECT("allowed", ACCESS_CREATE, "/work/dir/new.txt");
    EXPECT("refused read /home/ada/.ssh/id filesystem.hide", ACCESS_READ, "/home/ada/.ssh/id");
    EXPECT("allowed", ACCESS_READ, "/home/ada/.vim/id");
    EXPECT("deny write /home/ada/.ssh filesystem.hide", ACCESS_CREATE, "/home/ada/.ssh");
    mount_at(*state, "/home/ada")->kind = MOUNT_KEPT_HOME;
    EXPECT("allowed", ACCESS_CREATE, "/home/ada/.ssh");
}

TEST(the_hint_for_a_secret_names_the_access_that_was_tried)
{
    EXPECT("deny read /work/.env workdir.secrets", ACCESS_READ, "/work/.env");
    EXPECT_HINT("allow it with --read .env");
    EXPECT("deny write /work/.env workdir.secrets", ACCESS_OUTPUT, "/work/.env");
    EXPECT_HINT("allow it with --write .env");
}

TEST(the_observer_must_deny_a_masked_file_only_while_no_mount_does)
{
    struct fixture *fixture = *state;
    EXPECT("deny write /work/pinned/config workdir.protect", ACCESS_WRITE, "/work/pinned/config");
    EXPECT("allowed", ACCESS_READ, "/work/pinned/config");
    EXPECT("deny read /work/.npmrc workdir.secrets", ACCESS_READ, "/work/.npmrc");
    /* The root of the real /proc serves as a mount point. It is only opened with O_PATH. */
    fd_close(&fixture->classifier.jail_root);
    fixture->classifier.jail_root = open("/", O_PATH | O_CLOEXEC);
    fixture->plan.masks = (struct ruled_paths){&(struct ruled_path){"/proc", &protect}, 1};
    EXPECT("refused write /proc workdir.protect", ACCESS_METADATA, "/proc");
    fixture->plan.masks.items[0].rule = &filtered;
    EXPECT("filtered copy", ACCESS_READ, "/proc");
}

TEST(an_absent_protected_name_cannot_be_made_or_changed_once_the_host_has_made_it)
{
    static const enum access_kind kinds[] = {ACCESS_OUTPUT, ACCESS_CREATE, ACCESS_MOVE_TO};
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        EXPECT("deny write /work/.bashrc workdir.protect", kinds[i], "/work/.bashrc");
        EXPECT("allowed", kinds[i], "/work/dir/.bashrc");
    }
    make_entry(fixture->classifier.jail_root, (char[]){"work/.bashrc"});
    EXPECT("deny write /work/.bashrc workdir.protect", ACCESS_WRITE, "/work/.bashrc");
    EXPECT("allowed", ACCESS_READ, "/work/.bashrc");
}

TEST(a_pin_or_a_mount_point_cannot_be_moved)
{
    EXPECT("refused write /work/pinned workdir.protect", ACCESS_MOVE_FROM, "/work/pinned");
    EXPECT("allowed", ACCESS_MOVE_FROM, "/work/dir");
    EXPECT("allowed", ACCESS_METADATA, "/work/pinned");
    EXPECT("allowed", ACCESS_REMOVE, "/work/pinned"); /* It is not empty, so that fails outside too. */
    EXPECT("refused write /work built-in", ACCESS_MOVE_FROM, "/work");
}

TEST(devices_the_root_and_sys_have_rules_of_their_own)
{
    EXPECT("allowed", ACCESS_OUTPUT, "/dev/null");
    EXPECT("refused write /dev/null built-in", ACCESS_METADATA, "/dev/null");
    EXPECT("refused read /dev/kvm filesystem.devices", ACCESS_READ, "/dev/kvm");
    EXPECT("refused write /sys/power built-in", ACCESS_WRITE, "/sys/power");
    EXPECT("refused read /sys/power filesystem.read", ACCESS_READ, "/sys/power");
    EXPECT("refused write /new built-in", ACCESS_CREATE, "/new");
    EXPECT("allowed", ACCESS_CREATE, "/tmp/other");
}

TEST(a_read_only_workdir_blames_its_mode)
{
    struct fixture *fixture = *state;
    fixture->plan.mode = WORKDIR_READ;
    mount_at(fixture, "/work")->kind = MOUNT_READ;
    EXPECT("refused write /work/file workdir.mode", ACCESS_WRITE, "/work/file");
    EXPECT("refused write /work/.bashrc workdir.protect", ACCESS_CREATE, "/work/.bashrc");
    EXPECT("allowed", ACCESS_READ, "/work/file");
}

TEST(only_the_callers_own_files_can_be_staged)
{
    struct fixture *fixture = *state;
    mount_at(fixture, "/work")->staged = true;
    EXPECT("allowed", ACCESS_WRITE, "/work/file");
    fixture->classifier.gid++;
    EXPECT("refused write /work/file workdir.mode", ACCESS_WRITE, "/work/file");
    EXPECT("refused write /work/file workdir.mode", ACCESS_MOVE_FROM, "/work/file");
    EXPECT("refused write /work/new workdir.mode", ACCESS_CREATE, "/work/new");
    EXPECT("allowed", ACCESS_REMOVE, "/work/file");
}

TEST(root_can_write_another_users_file_only_if_its_mode_allows)
{
    struct fixture *fixture = *state;
    int root = fixture->classifier.jail_root;
    if (geteuid() == 0 && fchownat(root, "work/file", 1, 1, 0) < 0)
        skip();
    fixture->classifier.uid = 0;
    EXPECT("refused write /work/file built-in", ACCESS_WRITE, "/work/file");
    assert_int_equal(fchmodat(root, "work/file", 0666, 0), 0);
    EXPECT("allowed", ACCESS_WRITE, "/work/file");
}

TEST(sockets_and_fifos_are_refused_only_where_landlock_does)
{
    struct fixture *fixture = *state;
    EXPECT("allowed", ACCESS_CONNECT, "/work/socket");
    fixture->classifier.started.tv_sec = time(NULL) + 1; /* So the socket is older than the jail. */
    EXPECT("refused connect /work/socket filesystem.write", ACCESS_CONNECT, "/work/socket");
    assert_int_equal(fixture->finding.boundary, BOUNDARY_NETWORK);
    EXPECT("refused write /data/fifo filesystem.write", ACCESS_WRITE, "/data/fifo");
    fixture->classifier.landlock_abi = 0;
    EXPECT("allowed", ACCESS_CONNECT, "/work/socket");
    EXPECT("allowed", ACCESS_WRITE, "/data/fifo");
}

TEST(a_directory_that_a_path_only_passes_through_counts)
{
    EXPECT("deny read /work/closed workdir.hide", ACCESS_READ, "/work/closed/../file");
    EXPECT("refused read /srv filesystem.read", ACCESS_READ, "/srv/../work/file");
    EXPECT("allowed", ACCESS_READ, "/work/dir/../file");
}

TEST(so_does_the_interpreter_of_a_script)
{
    struct fixture *fixture = *state;
    assert_int_equal(fd_write_file(fixture->classifier.jail_root, "work/script", "#! /data/file -e\n"), 0);
    EXPECT("allowed", ACCESS_EXEC, "/work/script");
    assert_int_equal(fd_write_file(fixture->classifier.jail_root, "work/script", "#! /srv/app/sh -e\n"), 0);
    EXPECT("refused exec /srv/app/sh filesystem.read", ACCESS_EXEC, "/work/script");
    EXPECT("allowed", ACCESS_READ, "/work/script");
}

TEST(an_access_that_shows_less_than_outside_is_evidence_for_a_notice)
{
    EXPECT("listing", ACCESS_READ, "/tmp", .lists = true);
    EXPECT("listing", ACCESS_READ, "/", .lists = true);
    EXPECT("allowed", ACCESS_READ, "/work", .lists = true);
    EXPECT("filtered copy", ACCESS_READ, "/home/ada/.gitconfig");
    EXPECT("allowed", ACCESS_READ, "/tmp/new");
}

#define WITH_TREES(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TREES(every_kind_of_access_is_allowed_in_the_workdir_and_only_reads_in_a_read_grant),
        WITH_TREES(a_hint_names_the_file_to_change_it_and_the_directory_to_change_its_name),
        WITH_TREES(a_missing_file_is_a_refusal_only_if_the_host_has_it),
        WITH_TREES(a_link_is_followed_unless_the_call_acts_on_the_link),
        WITH_TREES(a_hidden_name_is_refused_whether_or_not_it_exists_or_has_a_mask),
        WITH_TREES(the_hint_for_a_secret_names_the_access_that_was_tried),
        WITH_TREES(the_observer_must_deny_a_masked_file_only_while_no_mount_does),
        WITH_TREES(an_absent_protected_name_cannot_be_made_or_changed_once_the_host_has_made_it),
        WITH_TREES(a_pin_or_a_mount_point_cannot_be_moved),
        WITH_TREES(devices_the_root_and_sys_have_rules_of_their_own),
        WITH_TREES(a_read_only_workdir_blames_its_mode),
        WITH_TREES(only_the_callers_own_files_can_be_staged),
        WITH_TREES(root_can_write_another_users_file_only_if_its_mode_allows),
        WITH_TREES(sockets_and_fifos_are_refused_only_where_landlock_does),
        WITH_TREES(a_directory_that_a_path_only_passes_through_counts),
        WITH_TREES(so_does_the_interpreter_of_a_script),
        WITH_TREES(an_access_that_shows_less_than_outside_is_evidence_for_a_notice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
