/* A yes-or-no question on the caller's terminal. */
#include "sandbox/supervisor/prompt.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    QUIET_US = 400000, /* without input, before the question is drawn */
    KEY_INTERRUPT = 0x03,
    KEY_EOF = 0x04,
    KEY_DELETE = 0x7f
};

/* Not the full reset, which would wipe the output that the user needs in order to decide. */
static const char terminal_reset[] =
    "\030\033\\"                      /* end an unfinished sequence, which would swallow the rest */
    "\033[4i\033<"                    /* leave printer mode and VT52 mode */
    "\033[!p\033[?7h\033[?2026l"      /* soft reset; wrap lines; draw at once */
    "\033(B\017\033[0m"               /* ASCII, with no attribute such as "concealed" */
    "\033]104\a\033]110\a\033]111\a"  /* the usual palette, foreground and background */
    "\033[?1000;1002;1003;1004;2004l" /* no reports of the mouse, the focus or a paste */
    "\033[>4m\033[<99u"               /* plain keys */
    "\r\n\033[J";                     /* nothing of the tool's beside or beneath the question */

bool prompt_is_possible(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static enum prompt_answer write_some(struct prompt *prompt)
{
    struct buffer *text = &prompt->unwritten;
    ssize_t written = text->length ? write(prompt->watch.fd, text->data, text->length) : 0;
    if (written < 0 && errno != EAGAIN)
        return PROMPT_NO_TERMINAL;
    if (written > 0) {
        text->length -= (size_t)written;
        memmove(text->data, text->data + written, text->length + 1);
    }
    prompt->watch.events = text->length ? POLLIN | POLLOUT : POLLIN;
    prompt->watch.deadline_us = prompt->quiet_at_us;
    return PROMPT_PENDING;
}

/* Type-ahead was not meant for this question, and the terminal may still be replying to the tool. */
static void await_quiet(struct prompt *prompt)
{
    prompt->quiet_at_us = clock_now_us() + QUIET_US;
    memset(prompt->typed, 0, sizeof prompt->typed);
}

enum prompt_answer prompt_open(struct prompt *prompt, const char *question, bool after_tool)
{
    /* Opened anew, so that it can be non-blocking: a stalled terminal must not hold up the limits. */
    AUTO_FD int fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (!prompt_is_possible() || tcgetattr(fd, &prompt->saved_modes) < 0)
        return PROMPT_NO_TERMINAL;
    struct termios raw = prompt->saved_modes;
    cfmakeraw(&raw);
    if (tcsetattr(fd, TCSANOW, &raw) < 0)
        return PROMPT_NO_TERMINAL;
    prompt->watch.fd = fd_take(&fd);
    prompt->after_tool = after_tool;
    buffer_add_text(&prompt->question, "tooljail: ");
    text_add_printable(&prompt->question, question);
    buffer_add_text(&prompt->question, " [y/N] ");
    await_quiet(prompt);
    return write_some(prompt);
}

static enum prompt_answer take_key(struct prompt *prompt, unsigned char key)
{
    size_t length = strlen(prompt->typed);
    bool erases = key == KEY_DELETE || key == '\b';
    bool enters = key == '\r' || key == '\n';
    if (key == KEY_INTERRUPT)
        return PROMPT_INTERRUPTED;
    /* A terminal's reply starts with a control character, and may go on with text that the tool chose. */
    if (prompt->quiet_at_us || !(isalpha(key) || erases || enters || key == KEY_EOF)) {
        await_quiet(prompt);
    } else if (enters || key == KEY_EOF) {
        bool yes = strcasecmp(prompt->typed, "y") == 0 || strcasecmp(prompt->typed, "yes") == 0;
        return enters && yes ? PROMPT_YES : PROMPT_NO;
    } else if (erases && length) {
        prompt->typed[length - 1] = '\0';
        buffer_add_text(&prompt->unwritten, "\b \b");
    } else if (!erases && length < sizeof prompt->typed - 1) {
        prompt->typed[length] = (char)key;
        buffer_add(&prompt->unwritten, &key, 1);
    }
    return PROMPT_PENDING;
}

enum prompt_answer prompt_step(struct prompt *prompt)
{
    unsigned char keys[256];
    ssize_t count = read(prompt->watch.fd, keys, sizeof keys);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        return PROMPT_NO_TERMINAL;
    /* The question is not on the screen yet, so this is no answer to it. */
    if (count > 0 && strchr(buffer_text(&prompt->unwritten), '['))
        await_quiet(prompt);
    for (ssize_t i = 0; i < count; i++) {
        enum prompt_answer answer = take_key(prompt, keys[i]);
        if (answer != PROMPT_PENDING)
            return answer;
    }
    if (prompt->quiet_at_us && prompt->quiet_at_us <= clock_now_us()) {
        prompt->quiet_at_us = 0;
        buffer_free(&prompt->unwritten);
        buffer_add_text(&prompt->unwritten, prompt->after_tool ? terminal_reset : "\r\033[K");
        buffer_add_text(&prompt->unwritten, prompt->question.data);
    }
    return write_some(prompt);
}

void prompt_close(struct prompt *prompt, const char *note)
{
    if (prompt->watch.fd < 0)
        return;
    if (!prompt->quiet_at_us) {
        buffer_printf(&prompt->unwritten, "%s\r\n", note);
        write_some(prompt);
    }
    tcflush(prompt->watch.fd, TCIFLUSH);
    tcsetattr(prompt->watch.fd, TCSANOW, &prompt->saved_modes);
    fd_close(&prompt->watch.fd);
    prompt->watch.deadline_us = 0;
    buffer_free(&prompt->question);
    buffer_free(&prompt->unwritten);
}

struct blocking_prompt {
    struct prompt prompt;
    struct watch end; /* a signal, or the timeout */
    enum prompt_answer answer;
};

static void on_terminal(void *owner)
{
    struct blocking_prompt *state = owner;
    if (state->answer == PROMPT_PENDING)
        state->answer = prompt_step(&state->prompt);
}

static void on_end(void *owner)
{
    ((struct blocking_prompt *)owner)->answer = PROMPT_TIMEOUT;
}

enum prompt_answer prompt_ask(const char *question, bool after_tool, uint64_t timeout_ms)
{
    /* These stay pending until the terminal has its modes back. */
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t blocked, before;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT(fatal); i++)
        sigaddset(&blocked, fatal[i]);
    sigprocmask(SIG_BLOCK, &blocked, &before);

    struct blocking_prompt state = {
        .prompt.watch = {.fd = -1, .ready = on_terminal, .owner = &state},
        .end = {.fd = signalfd(-1, &blocked, SFD_CLOEXEC),
                .events = POLLIN,
                .deadline_us = timeout_ms == UINT64_MAX ? 0 : clock_now_us() + timeout_ms * 1000,
                .ready = on_end,
                .owner = &state}};
    struct loop loop = {0};
    struct error err;
    loop_add(&loop, &state.prompt.watch);
    loop_add(&loop, &state.end);
    state.answer = PROMPT_NO_TERMINAL;
    if (state.end.fd >= 0)
        state.answer = prompt_open(&state.prompt, question, after_tool);
    while (state.answer == PROMPT_PENDING)
        if (loop_turn(&loop, &err) < 0)
            state.answer = PROMPT_NO_TERMINAL;
    prompt_close(&state.prompt, state.answer == PROMPT_TIMEOUT ? "(no answer)" : "");
    fd_close(&state.end.fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return state.answer;
}
