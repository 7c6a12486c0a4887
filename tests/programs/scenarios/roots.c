/* The only pointer to a block lies somewhere unusual. */
#include "scenario.h"

#include <aio.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <ucontext.h>

enum { PAGE = 4096, COROUTINE_STACK = 1 << 17 };

static NOINLINE void store(void *place)
{
    *(void **)place = keepsake();
}

static void keep_in(void *place)
{
    CHECK(place != MAP_FAILED);
    store(place);
    meanwhile();
    check_keepsake(*(void **)place);
}

static void keep_in_advised(int advice)
{
    char *memory = map_anonymous((size_t)4 * PAGE, MAP_PRIVATE);
    CHECK(madvise(memory + PAGE, PAGE, advice) == 0);
    keep_in(memory + PAGE);
}

SCENARIO(not_forked)
{
    keep_in_advised(MADV_DONTFORK);
}

SCENARIO(wiped_on_fork)
{
    keep_in_advised(MADV_WIPEONFORK);
}

SCENARIO(not_dumped)
{
    keep_in_advised(MADV_DONTDUMP);
}

static void *volatile anchor;

SCENARIO(block_not_forked)
{
    anchor = valloc(PAGE);
    CHECK(madvise(anchor, PAGE, MADV_DONTFORK) == 0);
    keep_in(anchor);
}

SCENARIO(block_wiped_on_fork)
{
    anchor = valloc(PAGE);
    CHECK(madvise(anchor, PAGE, MADV_WIPEONFORK) == 0);
    keep_in(anchor);
}

static void keep_protected(void *place, int protection)
{
    store(place);
    CHECK(mprotect(place, PAGE, protection) == 0);
    meanwhile();
    CHECK(mprotect(place, PAGE, PROT_READ | PROT_WRITE) == 0);
    check_keepsake(*(void **)place);
}

SCENARIO(block_protected)
{
    keep_protected(anchor = valloc(PAGE), PROT_NONE);
}

SCENARIO(block_mapped_over)
{
    anchor = valloc(PAGE);
    keep_in(
        mmap(anchor, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

SCENARIO(execute_only)
{
    keep_protected(map_anonymous(PAGE, MAP_PRIVATE), PROT_EXEC);
}

static void *map_file(int file, int flags)
{
    CHECK(file >= 0 && ftruncate(file, PAGE) == 0);
    /* The second page lies past the end of the file. */
    return mmap(NULL, (size_t)2 * PAGE, PROT_READ | PROT_WRITE, flags, file, 0);
}

SCENARIO(memory_file)
{
    keep_in(map_file(memfd_create("kept", 0), MAP_SHARED));
}

SCENARIO(shared_file)
{
    keep_in(map_file(open("kept", O_RDWR | O_CREAT, 0600), MAP_SHARED));
}

SCENARIO(private_file)
{
    keep_in(map_file(open("kept", O_RDWR | O_CREAT, 0600), MAP_PRIVATE));
}

SCENARIO(shared_file_protected)
{
    keep_protected(map_file(open("kept", O_RDWR | O_CREAT, 0600), MAP_SHARED), PROT_NONE);
}

SCENARIO(deleted_file_read_only)
{
    keep_protected(map_file(fileno(tmpfile()), MAP_SHARED), PROT_READ);
}

SCENARIO(system_v_memory)
{
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    NEED(id >= 0);
    void *memory = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    keep_in(memory);
}

SCENARIO(program_break)
{
    keep_in(sbrk(PAGE));
}

SCENARIO(moved_mapping)
{
    void *memory = map_anonymous(PAGE, MAP_PRIVATE);
    store(memory);
    memory = mremap(memory, PAGE, 64 << 20, MREMAP_MAYMOVE);
    meanwhile();
    check_keepsake(*(void **)memory);
}

#define IN_BILGES_RANGE ((void *)0x1cf000000000)

SCENARIO(hinted_mapping)
{
    keep_in((void *)syscall(SYS_mmap, IN_BILGES_RANGE, PAGE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SCENARIO(doubt_fixed_mapping)
{
    keep_in(mmap(IN_BILGES_RANGE, PAGE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

SCENARIO(protection_key)
{
    int key = pkey_alloc(0, 0);
    void *memory = map_anonymous(PAGE, MAP_PRIVATE);
    NEED(key >= 0 && pkey_mprotect(memory, PAGE, PROT_READ | PROT_WRITE, key) == 0);
    store(memory);
    pkey_set(key, PKEY_DISABLE_ACCESS);
    meanwhile();
    CHECK(pkey_get(key) == PKEY_DISABLE_ACCESS);
    pkey_set(key, 0);
    check_keepsake(*(void **)memory);
}

static NOINLINE void send_keepsake(int descriptor)
{
    void *memory = keepsake();
    CHECK(write(descriptor, &memory, sizeof memory) == sizeof memory);
}

static void keep_in_channel(int from, int to, int count)
{
    for (int i = 0; i < count; i++)
        send_keepsake(to);
    meanwhile();
    for (void *memory; count-- > 0; check_keepsake(memory))
        CHECK(read(from, &memory, sizeof memory) == sizeof memory);
}

static void keep_in_pair(int type)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
    keep_in_channel(ends[0], ends[1], 5);
}

SCENARIO(stream_pair)
{
    keep_in_pair(SOCK_STREAM);
}

SCENARIO(datagram_pair)
{
    keep_in_pair(SOCK_DGRAM);
}

SCENARIO(packet_pair)
{
    keep_in_pair(SOCK_SEQPACKET);
}

SCENARIO(packet_pipe)
{
    int ends[2];
    CHECK(pipe2(ends, O_DIRECT) == 0);
    keep_in_channel(ends[0], ends[1], 5);
}

SCENARIO(named_pipe)
{
    unlink("fifo");
    CHECK(mkfifo("fifo", 0600) == 0);
    int fifo = open("fifo", O_RDWR);
    keep_in_channel(fifo, fifo, 5);
}

SCENARIO(event_counter)
{
    int counter = eventfd(0, 0);
    keep_in_channel(counter, counter, 1);
}

static void keep_in_loopback(int type)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    int from = socket(AF_INET, type, 0), to = socket(AF_INET, type, 0);
    NEED(bind(from, (void *)&address, size) == 0);
    CHECK(getsockname(from, (void *)&address, &size) == 0);
    CHECK(type == SOCK_DGRAM || listen(from, 1) == 0);
    CHECK(connect(to, (void *)&address, size) == 0);
    keep_in_channel(type == SOCK_DGRAM ? from : accept(from, NULL, NULL), to, 5);
}

SCENARIO(tcp_loopback)
{
    keep_in_loopback(SOCK_STREAM);
}

SCENARIO(udp_loopback)
{
    keep_in_loopback(SOCK_DGRAM);
}

static sigset_t block_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
    return set;
}

static void *await_signal(void)
{
    sigset_t set = block_signal();
    siginfo_t info;
    CHECK(sigwaitinfo(&set, &info) == SIGRTMIN);
    return info.si_value.sival_ptr;
}

static NOINLINE void queue_keepsake(int way)
{
    union sigval value = { .sival_ptr = keepsake() };
    siginfo_t info = { .si_signo = SIGRTMIN, .si_code = SI_QUEUE };
    info.si_value = value;
    CHECK((way == 0   ? sigqueue(getpid(), SIGRTMIN, value)
           : way == 1 ? pthread_sigqueue(pthread_self(), SIGRTMIN, value)
                      : syscall(SYS_rt_sigqueueinfo, getpid(), SIGRTMIN, &info)) == 0);
}

static void keep_in_signals(int way)
{
    block_signal();
    for (int i = 0; i < 3; i++)
        queue_keepsake(way);
    meanwhile();
    for (int i = 0; i < 3; i++)
        check_keepsake(await_signal());
}

SCENARIO(queued_signal)
{
    keep_in_signals(0);
}

SCENARIO(queued_thread_signal)
{
    keep_in_signals(1);
}

SCENARIO(queued_raw_signal)
{
    keep_in_signals(2);
}

static NOINLINE void queue_decoy_and_take_it(void)
{
    block_signal();
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_ptr = malloc(DECOY) }) == 0);
    CHECK(await_signal());
}

/* A delivered signal holds nothing. */
SCENARIO(delivered_signal)
{
    queue_decoy_and_take_it();
    waste();
    exit(done());
}

static NOINLINE struct sigevent event_with_keepsake(int how, void (*function)(union sigval))
{
    return (struct sigevent){ .sigev_notify = how,
                              .sigev_signo = SIGRTMIN,
                              .sigev_value.sival_ptr = keepsake(),
                              .sigev_notify_function = function };
}

static void on_event(union sigval value)
{
    check_keepsake(value.sival_ptr);
    sem_post(&case_resting);
}

static timer_t timer;

static NOINLINE void create_timer(int how)
{
    struct sigevent event = event_with_keepsake(how, on_event);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

static void keep_in_timer(int how)
{
    block_signal();
    create_timer(how);
    meanwhile();
    CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL) == 0);
}

SCENARIO(signal_timer)
{
    keep_in_timer(SIGEV_SIGNAL);
    check_keepsake(await_signal());
}

SCENARIO(thread_timer)
{
    keep_in_timer(SIGEV_THREAD);
    await_rest();
}

struct message {
    long type;
    void *memory;
};

static int system_v_queue;

static NOINLINE void send_system_v(void)
{
    CHECK(msgsnd(system_v_queue, &(struct message){ 1, keepsake() }, sizeof(void *), 0) == 0);
}

/* The queue must outlive the last check, so a child removes it. */
SCENARIO(system_v_message)
{
    int ends[2];
    struct message message;
    NEED((system_v_queue = msgget(IPC_PRIVATE, 0600)) >= 0);
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        _exit(read(ends[0], &message, 1) || msgctl(system_v_queue, IPC_RMID, NULL));
    }
    send_system_v();
    meanwhile();
    CHECK(msgrcv(system_v_queue, &message, sizeof(void *), 0, 0) == sizeof(void *));
    check_keepsake(message.memory);
}

static mqd_t open_queue(void)
{
    char name[32];
    snprintf(name, sizeof name, "/bilge-test-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600,
                          &(struct mq_attr){ .mq_maxmsg = 4, .mq_msgsize = sizeof(void *) });
    NEED(queue >= 0);
    mq_unlink(name);
    return queue;
}

static NOINLINE void send_posix(mqd_t queue)
{
    void *memory = keepsake();
    CHECK(mq_send(queue, (char *)&memory, sizeof memory, 0) == 0);
}

SCENARIO(posix_message)
{
    mqd_t queue = open_queue();
    void *memory;
    send_posix(queue);
    meanwhile();
    CHECK(mq_receive(queue, (char *)&memory, sizeof memory, NULL) == sizeof memory);
    check_keepsake(memory);
}

static NOINLINE void ask_for_notice(mqd_t queue)
{
    struct sigevent event = event_with_keepsake(SIGEV_THREAD, on_event);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    event.sigev_notify_attributes = &attributes;
    CHECK(mq_notify(queue, &event) == 0);
}

SCENARIO(message_notice)
{
    mqd_t queue = open_queue();
    ask_for_notice(queue);
    meanwhile();
    CHECK(mq_send(queue, "", 1, 0) == 0);
    await_rest();
}

static NOINLINE void start_reading(int descriptor)
{
    struct aiocb *request = calloc(1, sizeof *request);
    *request = (struct aiocb){ .aio_fildes = descriptor,
                               .aio_buf = keepsake(),
                               .aio_sigevent = { .sigev_notify = SIGEV_SIGNAL,
                                                 .sigev_signo = SIGRTMIN,
                                                 .sigev_value.sival_ptr = request },
                               .aio_nbytes = 1 };
    CHECK(aio_read(request) == 0);
}

static void finish_reading(void)
{
    struct aiocb *request = await_signal();
    CHECK(aio_return(request) == 0);
    check_keepsake((void *)request->aio_buf);
}

SCENARIO(pending_aio)
{
    int ends[2];
    block_signal();
    CHECK(pipe(ends) == 0);
    start_reading(ends[0]);
    meanwhile();
    close(ends[1]);
    finish_reading();
}

SCENARIO(finished_aio)
{
    block_signal();
    start_reading(open("/dev/null", O_RDONLY));
    for (sigset_t set; sigpending(&set) || !sigismember(&set, SIGRTMIN);)
        nap(1);
    meanwhile();
    finish_reading();
}

static NOINLINE void start_lookup(void)
{
    static const struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST };
    static struct gaicb request = { .ar_name = "127.0.0.1", .ar_request = &numeric };
    struct sigevent event = event_with_keepsake(SIGEV_SIGNAL, NULL);
    CHECK(getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){ &request }, 1, &event) == 0);
}

SCENARIO(finished_lookup)
{
    block_signal();
    start_lookup();
    meanwhile();
    check_keepsake(await_signal());
}

static NOINLINE void lock_robustly(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t *mutex = keepsake();
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0 && pthread_mutex_lock(mutex) == 0);
}

/* Each locking writes to the mutex before it in the thread's list. */
SCENARIO(robust_mutex)
{
    lock_robustly();
    lock_robustly();
    meanwhile();
    lock_robustly();
}

static NOINLINE void buffer_in_stream(void)
{
    FILE *stream = popen("cat >/dev/null", "w");
    CHECK(stream && setvbuf(stream, keepsake(), _IOFBF, KEPT_SIZE) == 0 && fputs("x", stream) >= 0);
}

SCENARIO(process_stream)
{
    buffer_in_stream();
    meanwhile();
    CHECK(fflush(NULL) == 0);
}

static void *return_keepsake(void *unused)
{
    (void)unused;
    return keepsake();
}

SCENARIO(unjoined_result)
{
    pthread_t thread = start(return_keepsake);
    void *result;
    nap(20);
    meanwhile();
    CHECK(pthread_join(thread, &result) == 0);
    check_keepsake(result);
}

static NOINLINE void set_specific(pthread_key_t key)
{
    CHECK(pthread_setspecific(key, keepsake()) == 0);
}

SCENARIO(late_thread_key)
{
    pthread_key_t key;
    for (int i = 0; i < 100; i++)
        CHECK(pthread_key_create(&key, NULL) == 0);
    set_specific(key);
    meanwhile();
    check_keepsake(pthread_getspecific(key));
}

static ucontext_t outside, inside;

static NOINLINE void hold_and_switch(void)
{
    void *volatile memory = keepsake();
    swapcontext(&outside, &inside);
    check_keepsake(memory);
}

static void run_coroutine(void *stack, void (*routine)(void))
{
    getcontext(&inside);
    inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = COROUTINE_STACK };
    inside.uc_link = &outside;
    makecontext(&inside, routine, 0);
    hold_and_switch();
}

/* All of the stack is a root here, so a stale word may keep the decoy. */
SCENARIO(inexact_coroutine_in_local_array)
{
    char stack[COROUTINE_STACK];
    run_coroutine(stack, meanwhile);
}

static NOINLINE void bury_decoy(void)
{
    void *volatile deep[COROUTINE_STACK / 8];
    deep[0] = malloc(DECOY);
    USE(deep);
}

SCENARIO(dead_stack_after_coroutine)
{
    static char stack[COROUTINE_STACK];
    run_coroutine(stack, waste);
    bury_decoy();
    exit(done());
}

static NOINLINE void hold_and_switch_by_hand(char *top)
{
    void *volatile memory = keepsake();
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     :
                     : "r"(top), "r"(waste)
                     : "rbx", "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                       "memory");
    check_keepsake(memory);
}

SCENARIO(handmade_coroutine_in_local_array)
{
    _Alignas(16) char stack[COROUTINE_STACK];
    hold_and_switch_by_hand(stack + sizeof stack);
}

static NOINLINE void hide_in_kernel(void)
{
    anchor = (void *)~(uintptr_t)keepsake();
}

static void keep_hidden(void)
{
    hide_in_kernel();
    meanwhile();
    check_keepsake((void *)~(uintptr_t)anchor);
}

SCENARIO(doubt_io_uring)
{
    NEED(syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){ 0 }) >= 0);
    keep_hidden();
}

SCENARIO(doubt_kernel_aio)
{
    NEED(syscall(SYS_io_setup, 4, &(aio_context_t){ 0 }) == 0);
    keep_hidden();
}

/* The peer's unread byte leaves an error pending, which the program must still get. */
SCENARIO(doubt_pending_error)
{
    int ends[2];
    void *memory;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 && write(ends[0], "", 1) == 1);
    send_keepsake(ends[1]);
    close(ends[1]);
    meanwhile();
    CHECK(read(ends[0], &memory, sizeof memory) == -1 && errno == ECONNRESET);
    CHECK(read(ends[0], &memory, sizeof memory) == sizeof memory);
    check_keepsake(memory);
}

static int spliced[2], sink[2];

static void *splice_into_sink(void *unused)
{
    CHECK(splice(spliced[0], NULL, sink[0], NULL, sizeof(void *), 0) == sizeof(void *));
    return unused;
}

/* The thread holds the pipe's lock until this one makes room in the socket. */
SCENARIO(doubt_blocked_splice)
{
    size_t filled = 0;
    void *memory = NULL;
    CHECK(pipe(spliced) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sink) == 0);
    while (send(sink[0], &memory, sizeof memory, MSG_DONTWAIT) > 0)
        filled++;
    send_keepsake(spliced[1]);
    pthread_t splicer = start(splice_into_sink);
    nap(100);
    meanwhile();
    for (size_t i = 0; i <= filled; i++)
        CHECK(read(sink[1], &memory, sizeof memory) == sizeof memory);
    join(splicer);
    check_keepsake(memory);
}
