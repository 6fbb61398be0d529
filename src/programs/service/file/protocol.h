/* What tooljail-file and the service agree on. */
#pragma once

enum {
    FILE_HEADER_BYTES = 21,   /* before a part: the file's size in zero-padded decimal, and a newline */
    FILE_EDIT_MAX = 64 << 20, /* of a file, before and after an edit */
    /* The exit code of a failure is its errno value, plus the second of these if it has changed no file. */
    FILE_ERRNO_MAX = 124,
    FILE_EXIT_UNCHANGED = 128,
};
