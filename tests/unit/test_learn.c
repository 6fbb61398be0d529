/* From violations to proposals to a draft, on a host that is only a table. No file is read, no packet sent.
 */
#include "unit.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/base/path.h"
#include "lib/policy/document.h"
#include "programs/tooljail/learn/draft.h"

struct fixture {
    struct arena arena;
    struct denylist denylist;
    struct proposals proposals;
    struct buffer text;
};

/* A name with an ending such as .h is a file, a name "new" is absent, and all else is a directory. */
static struct path_info stat_path(void *owner, const char *path)
{
    static const char *const links[][2] = {{"/srv/x/key.h", "/home/ada/.ssh/config.h"},
                                           {"/srv/x/home", "/home/ada"},
                                           {"/srv/x/link.h", "/srv/y/real.h"}};
    for (size_t i = 0; i < COUNT(links); i++)
        path = strcmp(path, links[i][0]) == 0 ? links[i][1] : path;
    const char *name = path_name(path);
    mode_t type = strstr(name, ".sock") ? S_IFSOCK : name[0] && strchr(name + 1, '.') ? S_IFREG : S_IFDIR;
    return (struct path_info){.real = arena_copy(owner, path), .type = strcmp(name, "new") == 0 ? 0 : type};
}

static const char *search(void *owner, const char *directory, bool writes)
{
    (void)owner, (void)writes;
    return strcmp(directory, "/srv/mixed") == 0 ? "it holds a credential" : NULL;
}

static int set_up(void **state)
{
    struct fixture *f = *state = test_calloc(1, sizeof *f);
    f->denylist = (struct denylist){.arena = &f->arena, .home = "/home/ada", .workdir = "/home/ada/src/app"};
    f->proposals = (struct proposals){.denylist = &f->denylist, .queries = {stat_path, search, &f->arena}};
    struct policy policy;
    struct error err;
    int status = policy_load(&policy, &(struct policy_request){.home = "/home/ada", .cwd = "/"}, &err);
    denylist_add_policy(&f->denylist, &policy);
    policy_free(&policy);
    return status;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    arena_free(&f->arena);
    buffer_free(&f->text);
    test_free(f);
    return 0;
}

static void refuse_as(struct fixture *f, const char *boundary, const char *op, const char *target,
                      const char *rule, const char *hint)
{
    json_t *list = json_pack("[{ss ss ss ss ss}]", "boundary", boundary, "op", op, "target", target, "rule",
                             rule, "hint", hint);
    proposals_add_violations(&f->proposals, list, false);
    json_decref(list);
}

/* A round with one violation, of the kind that a grant or a rule could cure. */
static void refuse(struct fixture *f, const char *op, const char *target)
{
    if (target[0] == '/')
        refuse_as(f, "filesystem", op, target, strcmp(op, "write") ? "filesystem.read" : "filesystem.write",
                  "-");
    else
        refuse_as(f, "network", op, target, "network.allow", "allow it with --allow-net ...");
}

static void expect(struct fixture *f, enum proposal_kind kind, const char *target, enum proposal_state answer)
{
    struct proposal *next = proposals_next(&f->proposals);
    assert_non_null(next);
    assert_string_equal(next->target, target);
    assert_int_equal(next->kind, kind);
    next->state = answer;
}

static void expect_note(struct fixture *f, const char *reason)
{
    const struct proposal *next = proposals_next(&f->proposals);
    assert_string_equal(next ? next->target : "", "");
    assert_int_equal(f->proposals.notes.count, 1);
    if (!strstr(f->proposals.notes.items[0], reason))
        fail_msg("no '%s' in '%s'", reason, f->proposals.notes.items[0]);
}

static void what_is_never_proposed(void **state)
{
    static const char *const cases[][3] = {
        {"read", "/", "whole home"},
        {"read", "/home", "whole home"},
        {"read", "/home/ada", "whole home"},
        {"write", "/home/ada/new", "whole home"},
        {"read", "/home/bob", "many programs"},
        {"read", "/etc", "many programs"},
        {"read", "/var/lib", "many programs"},
        {"read", "/home/ada/.config", "many programs"},
        {"write", "/home/ada/src/new", "workdir"},
        {"write", "/home/ada/src/app/a.h", "workdir"},
        {"read", "/run/user/a.h", "running processes"},
        {"read", "/home/ada/.config/gh/hosts.yml", "hidden"},
        {"read", "/home/ada/.cargo", "place of a hidden path"},
        {"read", "/home/bob/.ssh/config", "credential"},
        {"read", "/srv/x/.env", "credential"},
        {"read", "/srv/x/.env.production", "credential"},
        {"read", "/srv/x/SERVER.PEM", "credential"},
        {"read", "/srv/x/id_rsa", "credential"},
        {"read", "/home/ada/.zsh_history", "credential"},
        {"read", "/home/ada/.mozilla/firefox/a.db", "credential"},
        {"read", "/home/ada/.config/google-chrome/Default", "credential"},
        {"read", "/srv/mixed", "holds a credential"},
        {"read", "/srv/x/key.h", "leads to /home/ada/.ssh/config.h"},
        {"read", "/srv/x/home", "leads to /home/ada"},
        {"read", "/srv/x/a.sock", "socket"},
        {"read", "/srv/x/new", "no such path"},
        {"read", "/srv/x/a\nb.h", "line break"},
        {"write", "/usr/lib/x/a.h", "host runs"},
        {"write", "/home/ada/.local/bin/new", "host runs"},
        {"write", "/home/ada/.config/systemd/user/new", "host runs"},
        {"write", "/home/ada/.tmux.conf", "host runs"},
        {"write", "/home/ada/.vim/plugin/new", "host runs"},
        {"write", "/home/ada/.cargo/config.toml", "host runs"},
        {"write", "/home/ada/.local/lib/python3.11/site-packages/new.pth", "host runs"},
        {"read", "/home/ada/.config/rclone/rclone.conf", "credential"},
        {"write", "/srv/x/.git/hooks/new", "host runs"},
        {"write", "/srv/x/.mcp.json", "host runs"},
        {"connect", "10.1.2.3:80", "private"},
        {"connect", "192.168.0.1:80", "private"},
        {"connect", "169.254.169.254:80", "link-local"},
        {"connect", "168.63.129.16:80", "private"},
        {"connect", "[::ffff:169.254.169.254]:80", "private"},
        {"connect", "[64:ff9b::a9fe:a9fe]:80", "private"},
        {"connect", "[fd00:ec2::254]:80", "private"},
        {"connect", "[fe80::1]:80", "link-local"},
        {"connect", "203.0.113.0/24:80", "many hosts"},
        {"connect", "*:443", "many hosts"},
        {"resolve", "*.a.test", "many hosts"},
        {"resolve", "a.test:22", "not one host"},
        {"connect", "a.test", "not one host"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        refuse(*state, cases[i][0], cases[i][1]);
        expect_note(*state, cases[i][2]);
    }
}

static void their_ordinary_twins_are(void **state)
{
    static const char *const files[] = {"/etc/app.conf", "/home/ada/.cargo/registry", "/srv/x/tokenizer.h",
                                        "/home/ada/src/library"};
    static const char *const hosts[] = {"127.0.0.1:5432", "[::1]:80", "203.0.113.2:443", "a.test:22"};
    for (size_t i = 0; i < COUNT(files); i++) {
        refuse(*state, "read", files[i]);
        expect(*state, PROPOSAL_READ, files[i], PROPOSAL_DECLINED);
    }
    refuse(*state, "read", "/srv/x/link.h");
    assert_string_equal(proposals_next(&((struct fixture *)*state)->proposals)->real, "/srv/y/real.h");
    expect(*state, PROPOSAL_READ, "/srv/x/link.h", PROPOSAL_OPEN);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        refuse(*state, "connect", hosts[i]);
        expect(*state, PROPOSAL_HOST, hosts[i], PROPOSAL_OPEN);
    }
}

static void other_refusals_are_only_notes(void **state)
{
    static const char *const cases[][5] = {
        {"network", "connect", "/srv/x/a.sock", "filesystem.write", "Unix socket"},
        {"network", "connect", "b.test:443", "network.allow", "the hint"},
        {"network", "connect", "b.test:443", "network.deny", "the hint"},
        {"syscall", "mount", "mount", "syscalls", "the hint"},
        {"resource", "memory", "memory", "limits.memory", "the hint"},
        {"filesystem", "write", "/srv/x/a.h", "workdir.protect", "the hint"},
        {"filesystem", "write", "/srv/x/a.h", "filesystem.read", "the hint"},
        {"filesystem", "read", "/srv/x/a.h", "filesystem.hide", "the hint"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        refuse_as(*state, cases[i][0], cases[i][1], cases[i][2], cases[i][3], "the hint");
        expect_note(*state, cases[i][4]);
    }
}

static void two_files_fold_unless_their_directory_is_guarded_or_declined(void **state)
{
    struct fixture *f = *state;
    static const char *const guarded[] = {"/etc", "/home/ada", "/home/ada/.cargo", "/srv/mixed"};
    for (size_t i = 0; i < 2 * COUNT(guarded); i++) {
        const char *file = arena_printf(&f->arena, "%s/%zu.h", guarded[i / 2], i);
        refuse(f, "read", file);
        expect(f, PROPOSAL_READ, file, PROPOSAL_OPEN);
    }
    refuse(f, "read", "/srv/x/a.h");
    refuse(f, "exec", "/srv/x/b.h");
    expect(f, PROPOSAL_READ, "/srv/x", PROPOSAL_OPEN);
    refuse(f, "read", "/srv/y/a.h");
    refuse(f, "read", "/srv/y/b.h");
    expect(f, PROPOSAL_READ, "/srv/y", PROPOSAL_DECLINED);
    expect(f, PROPOSAL_READ, "/srv/y/a.h", PROPOSAL_OPEN);
    expect(f, PROPOSAL_READ, "/srv/y/b.h", PROPOSAL_DECLINED);
    refuse(f, "read", "/srv/y/b.h");
    assert_null(proposals_next(&f->proposals));
}

static void a_write_tries_the_narrowest_grant_first(void **state)
{
    refuse(*state, "write", "/srv/x/a.h");
    expect(*state, PROPOSAL_WRITE, "/srv/x/a.h", PROPOSAL_OPEN);
    refuse(*state, "write", "/srv/x/a.h");
    expect(*state, PROPOSAL_WRITE, "/srv/x", PROPOSAL_OPEN);
    refuse(*state, "write", "/srv/y/new");
    expect(*state, PROPOSAL_WRITE, "/srv/y", PROPOSAL_OPEN);
    refuse(*state, "write", "/srv/z");
    expect(*state, PROPOSAL_READ, "/srv/z", PROPOSAL_OPEN);
    refuse(*state, "write", "/srv/z");
    expect(*state, PROPOSAL_WRITE, "/srv/z", PROPOSAL_OPEN);
}

static void a_stat_counts_only_when_nothing_else_explains_a_failure(void **state)
{
    struct fixture *f = *state;
    json_t *list = json_array();
    for (size_t i = 0; i < 2; i++)
        json_array_append_new(list,
                              json_pack("{ss ss ss ss}", "boundary", "filesystem", "op", i ? "read" : "stat",
                                        "target", i ? "/srv/y" : "/srv/x", "rule", "filesystem.read"));
    assert_int_equal(proposals_add_violations(&f->proposals, list, true), 1);
    expect(f, PROPOSAL_READ, "/srv/y", PROPOSAL_DECLINED);
    proposals_add_violations(&f->proposals, list, false);
    assert_null(proposals_next(&f->proposals));
    proposals_add_violations(&f->proposals, list, true);
    expect(f, PROPOSAL_READ, "/srv/x", PROPOSAL_OPEN);
    json_decref(list);
}

static void a_lookup_lasts_one_round(void **state)
{
    refuse(*state, "resolve", "a.test");
    expect(*state, PROPOSAL_LOOKUP, "a.test", PROPOSAL_OPEN);
    refuse(*state, "resolve", "a.test");
    expect_note(*state, "no port is known");
}

static void the_draft_keeps_hostile_names_as_text(void **state)
{
    struct fixture *f = *state;
    refuse(f, "read", "/home/ada/lib/a\", \"/ #: \033[2J\u2028- b.h");
    proposals_next(&f->proposals)->state = PROPOSAL_OPEN;
    refuse(f, "read", "/srv/x\nseed: 1\u2028home: /\302\205approval: ask\uffff");
    struct draft draft = {.command = (char *[]){"a\nlimits: 1", NULL}, .proposals = &f->proposals};
    struct error err;
    const struct node *root;
    assert_int_equal(draft_write(&f->text, &draft, &err), 0);
    for (const char *at = f->text.data; *at; at++)
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
    assert_int_equal(document_parse(&root, &f->arena, "draft", f->text.data, f->text.length, &err), 0);
    assert_int_equal(root->count, 3);
    const struct node *read = node_get(node_get(root, "filesystem"), "read");
    assert_int_equal(read->count, 1);
    assert_string_equal(read->items[0].value->text, "~/lib/a\", \"/ #: \033[2J\u2028- b.h");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(what_is_never_proposed),
        CASE(their_ordinary_twins_are),
        CASE(other_refusals_are_only_notes),
        CASE(two_files_fold_unless_their_directory_is_guarded_or_declined),
        CASE(a_write_tries_the_narrowest_grant_first),
        CASE(a_stat_counts_only_when_nothing_else_explains_a_failure),
        CASE(a_lookup_lasts_one_round),
        CASE(the_draft_keeps_hostile_names_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
