/* Loading a policy: values, merging, `extends`, overrides and refusals, on files in a scratch directory. */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/document.h"
#include "lib/policy/policy.h"

#define AUTO_POLICY __attribute__((cleanup(policy_free)))
#define STRINGS(...)                                                                                         \
    ((struct string_list){(const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__}))})

static const char home[] = "/home/ada";

static void save(const char *name, const char *text)
{
    AUTO_FD int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
}

static int try_request(struct policy *policy, struct policy_request request, struct error *err)
{
    char cwd[PATH_MAX];
    request.cwd = getcwd(cwd, sizeof cwd);
    request.home = request.home ? request.home : home;
    return policy_load(policy, &request, err);
}

static struct policy load_request(struct policy_request request)
{
    struct policy policy;
    struct error err;
    if (try_request(&policy, request, &err) < 0)
        fail_msg("%s", err.message);
    return policy;
}

static struct policy load(struct string_list names)
{
    return load_request((struct policy_request){.names = names});
}

static struct policy load_text(const char *text)
{
    save("p.yaml", text);
    return load(STRINGS("p.yaml"));
}

static void assert_request_refused(struct policy_request request, const char *expected)
{
    AUTO_POLICY struct policy policy;
    struct error err = {0};
    if (try_request(&policy, request, &err) == 0 || !strstr(err.message, expected))
        fail_msg("expected \"%s\", got \"%s\"", expected, err.message);
    assert_non_null(policy.name);
}

static void assert_refused(const char *text, const char *expected)
{
    save("p.yaml", text);
    assert_request_refused((struct policy_request){.names = STRINGS("p.yaml")}, expected);
}

/* EXPECTED has a space after each entry, and "." for the scratch directory. */
static void assert_entries(struct entry_list list, const char *expected)
{
    char cwd[PATH_MAX];
    AUTO_BUFFER struct buffer all = {0};
    assert_non_null(getcwd(cwd, sizeof cwd));
    for (size_t i = 0; i < list.count; i++) {
        bool local = path_within(list.items[i].text, cwd);
        buffer_printf(&all, "%s%s ", local ? "." : "", list.items[i].text + (local ? strlen(cwd) : 0));
    }
    assert_string_equal(buffer_text(&all), expected);
}

static bool same_hash(const struct policy *a, const struct policy *b)
{
    char first[POLICY_SHA256_SIZE], second[POLICY_SHA256_SIZE];
    policy_sha256(first, a);
    policy_sha256(second, b);
    return strcmp(first, second) == 0;
}

TEST(no_name_and_an_empty_file_both_mean_default)
{
    struct sysinfo host;
    AUTO_POLICY struct policy policy = load((struct string_list){0}), empty = load_text("# nothing\n");
    assert_int_equal(sysinfo(&host), 0);
    assert_string_equal(policy.name, "default");
    assert_int_equal(policy.files.count, 0);
    assert_int_equal(policy.limits.memory, host.totalram * host.mem_unit * 3 / 4);
    assert_int_equal(policy.require, REQUIRE_LANDLOCK);
    assert_string_equal(policy.filesystem.hide.items[0].origin, "default");
    assert_true(same_hash(&policy, &empty));
}

TEST(extends_none_starts_from_nothing)
{
    AUTO_POLICY struct policy policy = load_text("extends: none");
    assert_int_equal(policy.workdir.mode, WORKDIR_WRITE);
    assert_int_equal(policy.filesystem.hide.count + policy.env.pass.count + policy.require, 0);
    assert_int_equal(policy.limits.memory, UNLIMITED);
    assert_int_equal(policy.limits.output, 262144);
    assert_int_equal(policy.audit.level, AUDIT_FULL);
    assert_int_equal(policy.audit.on_violation, ON_VIOLATION_LOG);
}

TEST(maps_merge_scalars_replace_and_lists_append)
{
    save("base.yaml",
         "{extends: none, home: /h, env: {pass: A, set: {X: old, Y: kept}}, require: cgroup,\n"
         " limits: {cpus: 1.5, disk: 1G}, workdir: {hide: [a]}, network: {hosts: {A.test: '::1'}}}");
    AUTO_POLICY struct policy policy =
        load_text("{extends: base.yaml, home: null, env: {pass: [B], set: {X: 010}}, require: [audit],\n"
                  " limits: {disk: unlimited}, workdir: {hide: {replace: b}},\n"
                  " network: {hosts: {a.test: 127.0.0.1}}}");
    assert_entries(policy.env.pass, "A B ");
    assert_string_equal(path_name(policy.env.pass.items[0].origin), "base.yaml");
    assert_string_equal(policy.env.pass.items[1].origin, "p.yaml");
    assert_entries(policy.workdir.hide, "b ");
    assert_int_equal(policy.env.set.count, 2);
    assert_string_equal(policy.env.set.items[0].value, "010");
    assert_string_equal(policy.env.set.items[1].value, "kept");
    assert_int_equal(policy.network.hosts.count, 1);
    assert_int_equal(policy.limits.millicpus, 1500);
    assert_int_equal(policy.limits.disk, UNLIMITED);
    assert_int_equal(policy.require, REQUIRE_CGROUP | REQUIRE_AUDIT);
    assert_null(policy.home);
}

TEST(an_empty_list_is_refused_only_over_inherited_items)
{
    assert_refused("env: {pass: []}", "p.yaml:1:13: env.pass: an empty list would keep");
    assert_refused("require:", "{replace: []}");
    AUTO_POLICY struct policy policy =
        load_text("{env: {pass: {replace: []}}, require: {replace: []}, network: {allow: []}, limits: }");
    assert_int_equal(policy.env.pass.count + policy.require, 0);
}

TEST(a_diamond_is_applied_once)
{
    save("top.yaml", "{extends: none, env: {pass: TOP}, workdir: {mode: write}}");
    save("left.yaml", "{extends: top.yaml, env: {pass: LEFT}, workdir: {mode: read}}");
    save("right.yaml", "{extends: ./alias.yaml, env: {pass: RIGHT}}");
    assert_int_equal(symlink("top.yaml", "alias.yaml"), 0);
    AUTO_POLICY struct policy policy = load_text("extends: [left.yaml, right.yaml]");
    assert_entries(policy.env.pass, "TOP LEFT RIGHT ");
    assert_int_equal(policy.workdir.mode, WORKDIR_READ);
    assert_int_equal(policy.files.count, 5);
    assert_string_equal(path_name(policy.files.items[4]), "alias.yaml");
}

TEST(an_implied_default_does_not_undo_an_earlier_policy)
{
    save("strict.yaml", "{extends: none, workdir: {mode: read}}");
    save("more.yaml", "env: {pass: MORE}");
    AUTO_POLICY struct policy files = load(STRINGS("strict.yaml", "more.yaml"));
    AUTO_POLICY struct policy mixed = load(STRINGS("untrusted", "more.yaml"));
    assert_int_equal(files.workdir.mode, WORKDIR_READ);
    assert_int_equal(files.require, REQUIRE_LANDLOCK);
    assert_int_equal(mixed.workdir.mode, WORKDIR_SCRATCH);
    assert_string_equal(mixed.name, "untrusted+more.yaml");
}

TEST(cycles_and_endless_chains_are_refused)
{
    save("q.yaml", "extends: p.yaml");
    assert_refused("extends: q.yaml", "q.yaml:1:10: a cycle of extends: p.yaml <- q.yaml <- p.yaml");
    assert_refused("extends: ./p.yaml", "a cycle of extends: p.yaml <- p.yaml");
    AUTO_ARENA struct arena arena = {0};
    for (int i = 0; i < 100; i++)
        save(arena_printf(&arena, "%d.yaml", i), arena_printf(&arena, "extends: %d.yaml", i + 1));
    assert_refused("extends: 0.yaml", "more than 100 policies");
}

TEST(paths_start_at_their_own_file_or_the_home)
{
    assert_int_equal(mkdir("deep", 0700) + mkdir("deep/er", 0700) + symlink("deep/er", "link"), 0);
    save("deep/er/base.yaml", "{extends: none, filesystem: {read: [data/, ../up, ~, '~/a*', //b/./c]}}");
    AUTO_POLICY struct policy policy = load_text("extends: link/base.yaml\nhome: ~\nfilesystem: {read: x}\n"
                                                 "workdir: {hide: [./a//b/, '**/*.pem', ~lock, 'a\\*']}");
    assert_entries(policy.filesystem.read, "./deep/er/data ./deep/up /home/ada /home/ada/a* /b/c ./x ");
    assert_entries(policy.workdir.hide, "a/b **/*.pem ~lock a\\* ");
    assert_string_equal(policy.home, home);
}

TEST(a_home_with_wildcards_in_its_name_stays_literal)
{
    save("p.yaml", "{extends: none, filesystem: {hide: ~/.key*, read: ~/x}}");
    AUTO_POLICY struct policy policy =
        load_request((struct policy_request){.names = STRINGS("p.yaml"), .home = "/home/[a]*"});
    assert_true(glob_match(policy.filesystem.hide.items[0].text, "/home/[a]*/.keys"));
    assert_false(glob_match(policy.filesystem.hide.items[0].text, "/home/ada/.keys"));
    assert_entries(policy.filesystem.read, "/home/[a]*/x ");
}

TEST(overrides_act_as_a_last_policy)
{
    struct override given[] = {
        {"--read", "filesystem.read", "null"},
        {"--read", "filesystem.read", "a, b"},
        {"--env", "env.set", "A=b=c"},
        {"--env", "env.set", "EMPTY="},
        {"--timeout", "limits.wall_time", "1.5"},
        {"--mode", "workdir.mode", "read"},
        {"--audit", "audit.level", "off"},
        {"--allow-net", "network.allow", "a.test:443"},
    };
    AUTO_POLICY struct policy policy = load_request(
        (struct policy_request){.names = STRINGS("untrusted"), .overrides = {given, COUNT(given)}});
    assert_entries(policy.filesystem.read, "./null ./a, b ");
    assert_string_equal(policy.filesystem.read.items[0].origin, "--read");
    assert_string_equal(policy.env.set.items[0].value, "b=c");
    assert_string_equal(policy.env.set.items[1].value, "");
    assert_int_equal(policy.limits.wall_ms, 1500);
    assert_int_equal(policy.workdir.mode, WORKDIR_READ);
    assert_int_equal(policy.audit.level, AUDIT_OFF);
    assert_int_equal(policy.network.allow.items[0].port, 443);

    struct override bad = {"--memory", "limits.memory", "lots"};
    assert_request_refused((struct policy_request){.overrides = {&bad, 1}}, "--memory: 'lots' is not a size");
}

TEST(slips_are_named_with_their_place_and_a_fix)
{
    static const char *const cases[][2] = {
        {"workdir:\n  hyde: [a]", "p.yaml:2:3: workdir: unknown key 'hyde'; did you mean 'hide'?"},
        {"Limits: {}", "did you mean 'limits'?"},
        {"memory: 1G", "it belongs as 'memory' under 'limits'"},
        {"limits.memory: 1G", "it belongs as 'memory' under 'limits'"},
        {"env: {require: [audit]}", "it belongs at the top level"},
        {"telemetry: {}", "unknown key 'telemetry'; expected one of: version, "},
        {"workdir: {mode: raed}", "1:17: workdir.mode: unknown value 'raed'; did you mean 'read'?"},
        {"workdir: {mode: overlay}", "expected one of: write, read, scratch, staged"},
        {"require: [cgroups]", "did you mean 'cgroup'?"},
        {"extends: read-only", "p.yaml:1:10: no shipped policy is named 'read-only'"},
        {"extends: untrustd", "did you mean 'untrusted'?"},
        {"extends: [none, default]", "'none' stands alone"},
        {"extends: []", "write 'none'"},
        {"extends: gone.yml", "gone.yml: No such file"},
        {"{future: 1, version: 2}", "reads version 1"},
        {"syscalls: {deny: ptrase}", "did you mean 'ptrace'?"},
        {"[a]", "p.yaml:1:1: expected a map"},
        {"limits: {memory: }", "a value is missing"},
        {"limits: {memory: [1G]}", "not a list"},
        {"limits: {wall_time: 0}", "write 'unlimited'"},
        {"limits: {disk: 50%}", "is not a size"},
        {"env: {pass: {replace: [A], also: B}}", "'replace' must be the only key"},
        {"env: {pass: {replase: [A]}}", "or {replace: [...]}"},
        {"env: {set: [A=1]}", "expected a map"},
        {"env: {set: {A: }}", "a value is missing"},
        {"network: {allow: ['a.test/path']}", "1:19: network.allow: 'a.test/path' is not a network rule"},
        {"network: {hosts: {a.test: 127.0.0.1, A.TEST: 127.0.0.2}}", "repeated key 'a.test'"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

TEST(a_rule_that_would_do_nothing_is_refused)
{
    static const char *const cases[][2] = {
        {"workdir: {hide: /etc}", "not relative to the workdir"},
        {"workdir: {hide: ~/.ssh}", "not relative to the workdir"},
        {"workdir: {protect: ../a}", "climbs"},
        {"workdir: {protect: a/..}", "climbs"},
        {"workdir: {protect: '\\.\\./a'}", "a backslash only escapes"},
        {"workdir: {hide: ./}", "the whole workdir"},
        {"workdir: {hide: '.env '}", "a blank or a curly quote"},
        {"workdir: {hide: \u00a0.env}", "a blank or a curly quote"},
        {"workdir: {hide: \u201c.env\u201d}", "a blank or a curly quote"},
        {"workdir: {hide: ''}", "cannot be empty"},
        {"workdir: {hide: '!.env.example'}", "cannot be negated"},
        {"workdir: {hide: '*.{pem,key}'}", "is not expanded"},
        {"workdir: {hide: '**.pem'}", "must be a whole name"},
        {"workdir: {hide: 'a\\'}", "a backslash only escapes"},
        {"workdir:\n  hide: .env, secrets", "reads as one item"},
        {"workdir:\n  hide:\n  - .env\n    - secrets", "reads as one item"},
        {"workdir:\n  hide: |\n    .env\n    secrets", "holds a line break"},
        {"filesystem: {hide: /home/$USER/.keys}", "variables are not expanded"},
        {"filesystem: {hide: ~bob/.ssh}", "only ~ and ~/"},
        {"home: $HOME/agent", "variables are not expanded"},
        {"env: {pass: [A=secret]}", "'A=...' is not a variable's name"},
        {"env: {pass: [$A]}", "not a variable's name"},
        {"env: {set: {'LC_*': C}}", "not a variable's name"},
        {"audit: {quiet: [{}]}", "needs an op"},
        {"audit: {quiet: [{op: wirte}]}", "did you mean 'write'?"},
        {"audit: {quiet: [{op: read, target: .netrc}]}", "write \"**/.netrc\""},
        {"audit: {quiet: [{program: curl}]}", "write \"*/curl\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

TEST(quiet_rules_match_paths_by_name_and_the_rest_as_text)
{
    AUTO_POLICY struct policy policy = load_text(
        "extends: none\naudit:\n  quiet:\n  - {op: read, target: ~/.netrc, program: '*/curl'}\n"
        "  - {op: write, target: '**/cache/**'}\n  - {target: /var/*}\n  - {op: exec, target: /opt/x/**}\n"
        "  - {op: resolve, target: '*.metrics.test'}\n  - {op: keyctl}\n  - {op: processes, target: '**'}");
    const struct audit_policy *audit = &policy.audit;
    assert_true(policy_is_quiet(audit, "read", "/home/ada/.netrc", "/usr/bin/curl"));
    assert_false(policy_is_quiet(audit, "read", "/home/ada/.netrc", "/usr/bin/cat"));
    assert_false(policy_is_quiet(audit, "read", "/home/ada/.netrc", NULL));
    assert_false(policy_is_quiet(audit, "read", "/home/ada/.netrc2", "/usr/bin/curl"));
    assert_false(policy_is_quiet(audit, "write", "/home/ada/.netrc", "/usr/bin/curl"));
    assert_true(policy_is_quiet(audit, "write", "/usr/lib/cache/a/b", NULL));
    assert_true(policy_is_quiet(audit, "read", "/var/log", NULL));
    assert_false(policy_is_quiet(audit, "read", "/var/log/syslog", NULL));
    assert_true(policy_is_quiet(audit, "exec", "/opt/x", NULL));
    assert_true(policy_is_quiet(audit, "resolve", "a.b.metrics.test", NULL));
    assert_false(policy_is_quiet(audit, "resolve", "metrics.test", NULL));
    assert_true(policy_is_quiet(audit, "keyctl", "keyctl", NULL));
    assert_false(policy_is_quiet(audit, "processes", "not a path", NULL));
}

TEST(a_printed_policy_loads_to_the_same_hash)
{
    save("p.yaml", "{home: ~/h, workdir: {hide: ['null', '- x', '#', '\\!a', \"\\e\\U0001F600\"]},\n"
                   " filesystem: {read: ~/r, write: w, devices: /dev/nv*}, syscalls: {allow: bpf},\n"
                   " env: {set: {Z: '', A: \"two\\nlines\", N: '~', '<<': 'no', B: ' 1'}},\n"
                   " network: {allow: ['*.a.test', '[::1]:80'], deny: b.a.test, hosts: {c.test: '::1'},\n"
                   "           publish: 8080.0}, audit: {level: off, quiet: {program: ~/bin/*}},\n"
                   " limits: {wall_time: 1m30s, cpus: 0.001, disk: 1025, output: 0}}");
    AUTO_POLICY struct policy policy =
        load_request((struct policy_request){.names = STRINGS("p.yaml"), .home = "/home/$a{b,c}[d]"});
    AUTO_JSON json_t *document = policy_to_json(&policy);
    AUTO_BUFFER struct buffer yaml = {0}, json = {0};
    struct error err;
    assert_int_equal(document_write(&yaml, document, &err), 0);
    text_add_json_line(&json, document);
    AUTO_POLICY struct policy from_yaml = load_text(yaml.data), from_json = load_text(json.data);
    assert_true(same_hash(&policy, &from_yaml));
    assert_true(same_hash(&policy, &from_json));
    from_json.limits.disk++;
    assert_false(same_hash(&policy, &from_json));
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_name_and_an_empty_file_both_mean_default),
        cmocka_unit_test(extends_none_starts_from_nothing),
        cmocka_unit_test(maps_merge_scalars_replace_and_lists_append),
        cmocka_unit_test(an_empty_list_is_refused_only_over_inherited_items),
        cmocka_unit_test(a_diamond_is_applied_once),
        cmocka_unit_test(an_implied_default_does_not_undo_an_earlier_policy),
        cmocka_unit_test(cycles_and_endless_chains_are_refused),
        cmocka_unit_test(paths_start_at_their_own_file_or_the_home),
        cmocka_unit_test(a_home_with_wildcards_in_its_name_stays_literal),
        cmocka_unit_test(overrides_act_as_a_last_policy),
        cmocka_unit_test(slips_are_named_with_their_place_and_a_fix),
        cmocka_unit_test(a_rule_that_would_do_nothing_is_refused),
        cmocka_unit_test(quiet_rules_match_paths_by_name_and_the_rest_as_text),
        cmocka_unit_test(a_printed_policy_loads_to_the_same_hash),
    };
    char scratch[] = "/tmp/tooljail-test-XXXXXX";
    if (!mkdtemp(scratch) || chdir(scratch) < 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS) < 0 || failed;
}
