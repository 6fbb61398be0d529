/*
 * Makes calls while signals arrive, and prints what came of them. It should print the same in a jail as
 * outside.
 *
 * usage: tooljail-signals storm COUNT   COUNT calls that cannot block, under a 1 kHz timer and SIGCHLD
 *        tooljail-signals queue         queued signals, whose values must come once each and in order
 *        tooljail-signals exec          an exec from a second thread, under SIGCHLD
 *        tooljail-signals terminal       a background job's change to its terminal, with SIGTTOU caught
 *        tooljail-signals continue       a second thread's wait, and SIGCONT
 *        tooljail-signals alarm CALL    a call that blocks, and SIGALRM
 *        tooljail-signals ignore CALL   a call that blocks, and signals that are ignored
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 600,
    LARGE = 1 << 20,
    QUEUED = 2000
};

static volatile sig_atomic_t handled[NSIG], misordered;
static unsigned char data[LARGE];

static void count(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGRTMIN && (info->si_code != SI_QUEUE || info->si_value.sival_int != handled[number]))
        misordered++;
    handled[number]++;
}

/* Without SA_RESTART. */
static void handle(int number)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL);
}

static void start_timer(long first_us, long interval_us)
{
    handle(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, first_us}}, NULL);
}

/* Returns whether this is the child, which ends with its parent. */
static bool in_child(void)
{
    pid_t parent = getpid();
    if (fork() != 0)
        return false;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(0);
    return true;
}

static void send_forever(int number, useconds_t first_us, useconds_t interval_us)
{
    if (!in_child())
        return;
    for (usleep(first_us);; usleep(interval_us))
        kill(getppid(), number);
}

static const char *outcome(long result)
{
    return result < 0 ? strerrorname_np(errno) : "ok";
}

static long calls, failures;

static long expect(const char *name, long result, int error)
{
    calls++;
    if ((result < 0 ? errno : 0) != error && failures++ < 10)
        printf("%s: %s\n", name, outcome(result));
    return result;
}

static void use_files(void)
{
    close((int)expect("create", open("file", O_WRONLY | O_CREAT, 0600), 0));
    close((int)expect("open", open("file", O_RDONLY), 0));
    close((int)expect("open of a FIFO that has a reader", open("fifo", O_WRONLY), 0));
    expect("chmod", chmod("file", 0644), 0);
    expect("rename", rename("file", "other"), 0);
    expect("unlink", unlink("other"), 0);
    expect("mkdir", mkdir("directory", 0700), 0);
    expect("chdir", chdir("."), 0);
    expect("rmdir", rmdir("directory"), 0);
    expect("exec", execl("absent", "absent", NULL), ENOENT);
}

static void use_sockets(int listener, const struct sockaddr_in *server)
{
    int client = socket(AF_INET, SOCK_STREAM, 0), datagrams = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = server->sin_addr};
    if (calls % 3 == 0)
        setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 60}, sizeof(struct timeval));
    if (expect("connect", connect(client, (const void *)server, sizeof *server), 0) == 0) {
        struct msghdr message = {.msg_iov = &(struct iovec){data, 1}, .msg_iovlen = 1};
        expect("sendmsg", sendmsg(client, &message, MSG_NOSIGNAL), 0);
        /* Closed with a byte unread, it is reset, and leaves no port in TIME_WAIT. */
        close((int)TEMP_FAILURE_RETRY(accept(listener, NULL, NULL)));
    }
    expect("bind", bind(datagrams, (const void *)&own, sizeof own), 0);
    getsockname(datagrams, (void *)&own, &(socklen_t){sizeof own});
    expect("sendto", sendto(datagrams, data, 1, 0, (const void *)&own, sizeof own), 0);
    close(client);
    close(datagrams);
}

static int storm(long wanted)
{
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&server, sizeof server) < 0 || listen(listener, 16) < 0 ||
        getsockname(listener, (void *)&server, &(socklen_t){sizeof server}) < 0 || mkfifo("fifo", 0600) < 0 ||
        open("fifo", O_RDWR) < 0)
        return 2;
    handle(SIGCHLD);
    send_forever(SIGCHLD, 0, 700);
    start_timer(1000, 1000);
    while (calls < wanted) {
        use_files();
        use_sockets(listener, &server);
        expect("getrandom", syscall(SYS_getrandom, data, 8, 0), 0);
        expect("a refused call", syscall(SYS_pivot_root, "", ""), EPERM);
    }
    fprintf(stderr, "%ld calls, %d SIGALRM, %d SIGCHLD\n", calls, handled[SIGALRM], handled[SIGCHLD]);
    printf("%ld failures, %s\n", failures, handled[SIGALRM] && handled[SIGCHLD] ? "signals" : "no signals");
    return 0;
}

static int queue(void)
{
    handle(SIGRTMIN);
    if (in_child()) {
        for (int i = 0; i < QUEUED; i++) {
            while (sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = i}) < 0)
                usleep(1000);
            if (i % 3 == 0)
                usleep(200);
        }
        _exit(0);
    }
    while (handled[SIGRTMIN] < QUEUED)
        close((int)expect("create", open("file", O_WRONLY | O_CREAT, 0600), 0));
    printf("%ld failures, %d out of order\n", failures, misordered);
    return 0;
}

static void *exec_grep(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    execlp("grep", "grep", "SigBlk", "/proc/self/status", NULL);
    puts(outcome(-1));
    exit(1);
    return unused;
}

static int exec_from_thread(void)
{
    sigset_t all;
    pthread_t thread;
    handle(SIGCHLD);
    send_forever(SIGCHLD, 0, 200);
    while (!handled[SIGCHLD])
        usleep(1000);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return pthread_create(&thread, NULL, exec_grep, NULL) || pthread_join(thread, NULL);
}

static int change_terminal(void)
{
    struct termios modes;
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (!in_child())
        return wait(NULL) < 0;
    /* The first terminal that a session's leader opens becomes its own. */
    int terminal = setsid() < 0 || unlockpt(master) < 0 ? -1 : open(ptsname(master), O_RDWR);
    if (!in_child())
        return wait(NULL) < 0;
    handle(SIGTTOU);
    if (setpgid(0, 0) < 0 || tcgetattr(terminal, &modes) < 0)
        return 2;
    puts(outcome(tcsetattr(terminal, TCSANOW, &modes)));
    return 0;
}

/* Returns a socket whose connect to ADDRESS will find the listener's queue full. */
static int crowd_listener(const struct sockaddr_un *address, const struct timeval *timeout)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, timeout, sizeof *timeout);
    if (bind(listener, (const void *)address, sizeof *address) < 0 || listen(listener, 0) < 0 ||
        connect(socket(AF_UNIX, SOCK_STREAM, 0), (const void *)address, sizeof *address) < 0)
        exit(2);
    return client;
}

/* Makes the call NAME such that nothing ends it but a signal, or a timeout if it has one. FIRST may be NULL.
 */
static long block(const char *name, int timeout_ms, void (*first)(void))
{
    struct timespec length = {.tv_nsec = timeout_ms * 1000000L};
    struct timeval option = {.tv_usec = timeout_ms * 1000L};
    struct msghdr message = {.msg_iov = &(struct iovec){data, 1}, .msg_iovlen = 1};
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int ends[2], client = crowd_listener(&address, &option);
    sigset_t none;
    sigemptyset(&none);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || mkfifo("fifo", 0600) < 0)
        exit(2);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &option, sizeof option);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &option, sizeof option);
    while (send(ends[0], data, sizeof data, MSG_DONTWAIT) > 0)
        continue;
    if (first)
        first();
    if (!strcmp(name, "open"))
        return open("fifo", O_WRONLY);
    if (!strcmp(name, "connect"))
        return connect(client, (void *)&address, sizeof address);
    if (!strcmp(name, "sendmsg"))
        return sendmsg(ends[0], &message, 0);
    if (!strcmp(name, "recv"))
        return recv(ends[0], data, 1, 0);
    if (!strcmp(name, "epoll_wait"))
        return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, timeout_ms ? timeout_ms : 1000000);
    if (!strcmp(name, "sigtimedwait"))
        return sigtimedwait(&none, NULL, timeout_ms ? &length : NULL);
    return semtimedop(semget(IPC_PRIVATE, 1, 0600), &(struct sembuf){.sem_op = -1}, 1,
                      timeout_ms ? &length : NULL);
}

static void *sleep_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void await_parents_sleep(void)
{
    char path[32], text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", getppid());
    int fd = open(path, O_RDONLY);
    while (usleep(10000), pread(fd, text, sizeof text - 1, 0) > 0 && !strstr(text, ") S "))
        continue;
    close(fd);
}

/* It follows two signals that are ignored. The kernel would pass over a thread that is busy with those. */
static void send_alarm(void)
{
    static const int numbers[] = {SIGWINCH, SIGWINCH, SIGALRM};
    if (!in_child())
        return;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        await_parents_sleep();
        kill(getppid(), numbers[i]);
    }
    for (;;)
        pause();
}

/* The kernel gives the one signal to the first thread, and the second must not get it instead. */
static int interrupt(const char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_forever, NULL);
    handle(SIGALRM);
    const char *result = outcome(block(name, 0, send_alarm));
    printf("%s after %d\n", result, handled[SIGALRM]);
    return 0;
}

/* The other end is slow, and checks each byte. */
static _Noreturn void drain(int fd)
{
    unsigned char piece[1 << 16];
    size_t done = 0;
    for (ssize_t size; usleep(5000), (size = read(fd, piece, sizeof piece)) > 0; done += (size_t)size)
        if (done + (size_t)size > LARGE || memcmp(piece, data + done, (size_t)size) != 0)
            _exit(1);
    _exit(done != LARGE);
}

static _Noreturn void fill(int fd)
{
    for (size_t done = 0; done < LARGE; done += LARGE / 16, usleep(5000))
        if (write(fd, data + done, LARGE / 16) < 0)
            _exit(1);
    _exit(0);
}

static int transfer(const char *name)
{
    static unsigned char copy[LARGE];
    bool receives = !strcmp(name, "recv-all");
    struct iovec parts[] = {{data, 300001}, {data, 0}, {data + 300001, LARGE - 300001}};
    int ends[2], status;
    if (getrandom(data, LARGE, 0) != LARGE ||
        (strstr(name, "write") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) < 0)
        return 2;
    pid_t peer = fork();
    if (peer == 0) {
        close(ends[1]);
        receives ? fill(ends[0]) : drain(ends[0]);
    }
    close(ends[0]);
    ssize_t size;
    if (receives)
        size = recv(ends[1], copy, LARGE, MSG_WAITALL);
    else if (!strcmp(name, "write-all"))
        size = write(ends[1], data, LARGE);
    else if (!strcmp(name, "writev-all"))
        size = writev(ends[1], parts, 3);
    else
        size = sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0);
    close(ends[1]);
    waitpid(peer, &status, 0);
    printf("%zd %s\n", size, status || (receives && memcmp(copy, data, LARGE) != 0) ? "damaged" : "intact");
    return 0;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void time_wait(const char *name)
{
    long began = now_ms();
    const char *result = outcome(block(name, TIMEOUT_MS, NULL));
    /* A socket counts in the kernel's ticks. */
    printf("%s %s\n", result, now_ms() - began < TIMEOUT_MS - 20 ? "early" : "in time");
}

static int ignore(const char *name)
{
    signal(SIGUSR1, SIG_IGN);
    send_forever(SIGUSR1, 0, 3000);
    send_forever(SIGCHLD, 0, 5000);
    if (strstr(name, "-all"))
        return transfer(name);
    time_wait(name);
    return 0;
}

static void *wait_without_signals(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    time_wait("epoll_wait");
    return unused;
}

static int continue_thread(void)
{
    pthread_t thread;
    send_forever(SIGCONT, 0, 20000);
    return pthread_create(&thread, NULL, wait_without_signals, NULL) || pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } modes[] = {{"queue", queue},
                 {"exec", exec_from_thread},

                 {"terminal", change_terminal},
                 {"continue", continue_thread}};
    for (size_t i = 0; argc == 2 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            return modes[i].run();
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "storm") == 0)
        return storm(strtol(argv[2], NULL, 10));
    return strcmp(argv[1], "alarm") == 0 ? interrupt(argv[2]) : ignore(argv[2]);
}
