/* Gathers gcov's counters on pages of their own, for share.c. */
SECTIONS {
    .counters (NOLOAD) : ALIGN(CONSTANT(MAXPAGESIZE)) {
        HIDDEN(counters_start = .);
        *(.bss.__gcov0.*)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        HIDDEN(counters_end = .);
    }
} INSERT BEFORE .bss;
HIDDEN(build_id = ADDR(.note.gnu.build-id) + 16); /* past the note's header */
