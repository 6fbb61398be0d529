/* Run by the build: prints the filters for a policy with no `syscalls` section, as C. */
#include <linux/filter.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox/seccomp/filter_compile.h"

static void print(int (*compile)(struct buffer *, const struct filter_options *, struct error *),
                  const struct filter_options *options)
{
    AUTO_BUFFER struct buffer program = {0};
    struct error err;
    if (compile(&program, options, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        exit(1);
    }
    struct sock_filter instruction;
    printf("{%zu, (struct sock_filter *)(const struct sock_filter[]){\n",
           program.length / sizeof instruction);
    for (size_t at = 0; at < program.length; at += sizeof instruction) {
        memcpy(&instruction, program.data + at, sizeof instruction);
        printf("{%#x, %u, %u, %#x},\n", instruction.code, instruction.jt, instruction.jf, instruction.k);
    }
    printf("}}");
}

int main(int argc, char **argv)
{
    struct filter_options options = {.architecture = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0};
    if (!options.architecture) {
        fputs("usage: filter_generate ARCHITECTURE\n", stderr);
        return 2;
    }
    printf("#include \"sandbox/seccomp/filter_standard.h\"\nconst struct sock_fprog "
           "filter_standard_allowlist = ");
    print(filter_compile_allowlist, &options);
    printf(";\nconst struct sock_fprog filter_standard_rules[2][2][WATCH_LEVELS] = {\n");
    for (int variant = 0; variant < 4; variant++) {
        for (int level = 0; level < WATCH_LEVELS; level++) {
            options.host_root = variant / 2;
            options.watches_directories = variant % 2;
            options.level = (enum watch_level)level;
            printf("[%d][%d][%d] = ", options.watches_directories, options.host_root, level);
            print(filter_compile_rules, &options);
            printf(",\n");
        }
    }
    printf("};\n");
    return fflush(stdout) != 0;
}
