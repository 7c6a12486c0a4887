#include "protocol/executable.h"

#include "os/syscall.h"
#include "protocol/environment.h"
#include "text/glob.h"
#include "text/text.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limits on a #! line and on interpreters that are scripts, and ours on tables. */
enum { FIRST_BYTES = 256, MAX_INTERPRETERS = 5, MAX_SEGMENTS = 32, MAX_DYNAMIC_ENTRIES = 64 };

/* What the heap and a check need to start. */
enum { LEAST_DATA = 24 << 20, LEAST_ADDRESSES = 32 << 20 };

bool obstacle_forbids_preload(enum obstacle obstacle)
{
    return obstacle >= OBSTACLE_OTHER_MACHINE && obstacle <= OBSTACLE_NO_LIBRARY;
}

const char *obstacle_text(enum obstacle obstacle)
{
    static const char *const texts[OBSTACLES] = {
        [OBSTACLE_STATIC] = "it is statically linked, so nothing can be preloaded into it; "
                            "link it dynamically",
        [OBSTACLE_PRIVILEGED] = "it is setuid, setgid or has file capabilities, so the loader "
                                "ignores preloads; run a copy without them, or start bilge as "
                                "the user that it becomes",
        [OBSTACLE_UNREADABLE] = "its file cannot be read and it did not load bilge, so it may be "
                                "statically linked; make it readable to find out",
        [OBSTACLE_OTHER_MACHINE] = "it is a 32-bit program or for another processor; "
                                   "build it for x86-64",
        [OBSTACLE_OTHER_LIBC] = "it uses musl or another C library; build it against glibc",
        [OBSTACLE_OLD_GLIBC] = "it brings its own glibc, which is older than 2.35; "
                               "run it with the system's",
        [OBSTACLE_SANITIZER] = "it runs with a sanitizer, which has its own allocator; "
                               "build it without -fsanitize",
        [OBSTACLE_VALGRIND] =
            "it is Valgrind, under which bilge cannot run; use bilge-valgrind in its place",
        [OBSTACLE_LOADER_QUERY] =
            "the loader was only asked about it; unset LD_TRACE_LOADED_OBJECTS",
        [OBSTACLE_FILTER] = "it inherits a seccomp filter that kills on system calls that bilge "
                            "makes; run it outside the sandbox",
        [OBSTACLE_MEMORY_LIMIT] = "its limits leave no room for bilge's heap; allow 24 MB of data "
                                  "(ulimit -d) and 32 MB of address space (ulimit -v)",
        [OBSTACLE_NO_LIBRARY] = "libbilge.so cannot be read by its user or from its root folder; "
                                "install bilge where it can",
        [OBSTACLE_OTHER_LAUNCHER] = "it ran under another bilge; see that one's report",
        [OBSTACLE_TURNED_OFF] = "detect_leaks=0, leak_check_at_exit=0 or __lsan_is_turned_off "
                                "turned the check off; remove that to check it",
    };
    return obstacle < OBSTACLES ? texts[obstacle] : NULL;
}

static bool read_at(long file, uint64_t offset, void *bytes, size_t size)
{
    return os_syscall(SYS_pread64, file, bytes, size, offset) == (long)size;
}

/* Reads as much as there is, and terminates it. */
static void read_text_at(long file, uint64_t offset, char *text, size_t capacity)
{
    memset(text, 0, capacity);
    os_syscall(SYS_pread64, file, text, capacity - 1, offset);
}

static bool names_sanitizer(const char *text)
{
    static const char *const runtimes[] = {
        "libasan.so",       "liblsan.so",       "libtsan.so",       "libhwasan.so",
        "libclang_rt.asan", "libclang_rt.lsan", "libclang_rt.tsan", "libclang_rt.hwasan",
    };
    for (size_t i = 0; text && i < sizeof runtimes / sizeof *runtimes; i++)
        if (strstr(text, runtimes[i]))
            return true;
    return false;
}

struct elf {
    long file;
    Elf64_Phdr segments[MAX_SEGMENTS];
    Elf64_Dyn dynamic[MAX_DYNAMIC_ENTRIES];
};

static const Elf64_Phdr *find_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < MAX_SEGMENTS; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

/* Where in the file the table that a dynamic entry points to lies, or 0. */
static uint64_t find_table(const struct elf *elf, int64_t tag)
{
    for (const Elf64_Dyn *entry = elf->dynamic; entry->d_tag != DT_NULL; entry++)
        for (size_t i = 0; entry->d_tag == tag && i < MAX_SEGMENTS; i++) {
            const Elf64_Phdr *segment = &elf->segments[i];
            uint64_t inside = entry->d_un.d_ptr - segment->p_vaddr;
            if (segment->p_type == PT_LOAD && inside < segment->p_filesz)
                return segment->p_offset + inside;
        }
    return 0;
}

/* By the GNU hash table, whose 31 bits of hash are proof enough. */
static bool exports(const struct elf *elf, const char *name)
{
    uint32_t hash = 5381, index = 0, link = 0;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;

    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } table = { 0 };
    uint64_t at = find_table(elf, DT_GNU_HASH);
    if (!at || !read_at(elf->file, at, &table, sizeof table) || table.buckets == 0)
        return false;
    at += sizeof table + sizeof(uint64_t) * table.filter_words;
    if (!read_at(elf->file, at + sizeof index * (hash % table.buckets), &index, sizeof index) ||
        index == 0)
        return false;
    at += sizeof index * ((uint64_t)table.buckets + index - table.first_symbol);
    for (int steps = 0; steps < 64 && !(link & 1); steps++, at += sizeof link)
        if (read_at(elf->file, at, &link, sizeof link) && (link | 1) == (hash | 1))
            return true;
    return false;
}

static bool has_sanitizer(const struct elf *elf)
{
    uint64_t strings = find_table(elf, DT_STRTAB);
    for (const Elf64_Dyn *entry = elf->dynamic; entry->d_tag == DT_NEEDED; entry++) {
        char name[64];
        read_text_at(elf->file, strings + entry->d_un.d_val, name, sizeof name);
        if (names_sanitizer(name))
            return true;
    }
    /* Only the runtimes that replace malloc have this. */
    return exports(elf, "__sanitizer_get_allocated_size");
}

static bool has_entry(const struct elf *elf, int64_t tag)
{
    const Elf64_Dyn *entry = elf->dynamic;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag;
}

static bool read_elf(struct elf *elf, long file, const Elf64_Ehdr *header)
{
    memset(elf, 0, sizeof *elf);
    elf->file = file;
    if (header->e_phnum > MAX_SEGMENTS ||
        !read_at(file, header->e_phoff, elf->segments, header->e_phnum * sizeof *elf->segments))
        return false;
    const Elf64_Phdr *dynamic = find_segment(elf, PT_DYNAMIC);
    if (dynamic)
        os_syscall(SYS_pread64, file, elf->dynamic, sizeof elf->dynamic - sizeof *elf->dynamic,
                   dynamic->p_offset);
    return true;
}

static bool is_glibcs_loader(const struct elf *elf)
{
    return exports(elf, "_rtld_global");
}

/* A loader comes with its libc, and refuses to start a program if that is too old for a preload. */
static enum obstacle judge_loader(const struct elf *elf)
{
    return is_glibcs_loader(elf) && !exports(elf, "__rseq_offset") ? OBSTACLE_OLD_GLIBC
                                                                   : OBSTACLE_NONE;
}

static enum obstacle examine_loader(const char *path, struct elf *room)
{
    Elf64_Ehdr header = { 0 };
    long file = os_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return OBSTACLE_NONE;
    bool read = read_at(file, 0, &header, sizeof header) && read_elf(room, file, &header);
    enum obstacle obstacle = read ? judge_loader(room) : OBSTACLE_NONE;
    os_syscall(SYS_close, file);
    return obstacle;
}

static enum obstacle examine_elf(long file, const Elf64_Ehdr *header, const char *program,
                                 bool *audited)
{
    struct elf elf;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return OBSTACLE_OTHER_MACHINE;
    if (!read_elf(&elf, file, header))
        return OBSTACLE_NONE;

    const Elf64_Phdr *interpreter = find_segment(&elf, PT_INTERP);
    if (!interpreter && strstr(program, "/ld-musl"))
        return OBSTACLE_OTHER_LIBC;
    if (!interpreter)
        return is_glibcs_loader(&elf) ? judge_loader(&elf) : OBSTACLE_STATIC;
    char loader[FIRST_BYTES];
    read_text_at(file, interpreter->p_offset, loader, sizeof loader);
    if (strstr(loader, "musl") || strstr(loader, "uClibc") || strstr(loader, "/linker64"))
        return OBSTACLE_OTHER_LIBC;
    *audited |= has_entry(&elf, DT_AUDIT) || has_entry(&elf, DT_DEPAUDIT);
    return has_sanitizer(&elf) ? OBSTACLE_SANITIZER : examine_loader(loader, &elf);
}

static bool gains_privilege(const struct stat *status, const char *program)
{
    long user = os_syscall(SYS_getuid), group = os_syscall(SYS_getgid);
    return user != (status->st_mode & S_ISUID ? status->st_uid : os_syscall(SYS_geteuid)) ||
           group != (status->st_mode & S_ISGID ? status->st_gid : os_syscall(SYS_getegid)) ||
           (user != 0 && os_syscall(SYS_getxattr, program, "security.capability") > 0);
}

static struct text_buffer descriptor_path(long descriptor, char *bytes, size_t capacity)
{
    struct text_buffer path = text_buffer_over(bytes, capacity);
    text_add(&path, "/proc/thread-self/fd/"); /* a worker has descriptors of its own */
    text_add_number(&path, (uint64_t)descriptor, 10);
    return path;
}

void executable_real_path(long descriptor, char path[EXECUTABLE_PATH_SIZE])
{
    char link[48];
    descriptor_path(descriptor, link, sizeof link);
    long length = os_syscall(SYS_readlink, link, path, EXECUTABLE_PATH_SIZE - 1);
    if (length > 0)
        path[length] = '\0';
}

/* If the file is a script, `interpreter` names the next file to look at; else it is empty. */
static enum obstacle examine_file(int folder, char program[EXECUTABLE_PATH_SIZE],
                                  char interpreter[FIRST_BYTES], bool *audited)
{
    struct stat status = { 0 };
    interpreter[0] = '\0';
    if (os_syscall(SYS_newfstatat, folder, program, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return OBSTACLE_NO_FILE;

    enum obstacle obstacle = OBSTACLE_UNREADABLE;
    long file = os_syscall(SYS_openat, folder, program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        union {
            Elf64_Ehdr header;
            char text[FIRST_BYTES];
        } first;
        read_text_at(file, 0, first.text, sizeof first.text);
        executable_real_path(file, program);
        obstacle = text_after(first.text, ELFMAG)
                       ? examine_elf(file, &first.header, program, audited)
                       : OBSTACLE_NONE;
        os_syscall(SYS_close, file);
        if (text_after(first.text, "#!")) {
            const char *name = first.text + 2 + strspn(first.text + 2, " \t");
            struct text_buffer next = text_buffer_over(interpreter, FIRST_BYTES);
            text_add_bytes(&next, name, strcspn(name, " \t\n"));
            return OBSTACLE_NONE;
        }
    }
    bool may_load = obstacle == OBSTACLE_NONE || obstacle == OBSTACLE_UNREADABLE;
    return may_load && gains_privilege(&status, program) ? OBSTACLE_PRIVILEGED : obstacle;
}

static bool only_asks_loader(const char *program, char *const *words, char *const *entries)
{
    const char *first = strstr(program, "/ld-linux") && words && words[0] ? words[1] : NULL;
    return environment_get(entries, "LD_TRACE_LOADED_OBJECTS") ||
           (first && (text_after(first, "--list") || text_after(first, "--ver")));
}

static bool is_limited_below(int resource, rlim_t least)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    os_syscall(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur < least;
}

bool limits_leave_no_room(void)
{
    return is_limited_below(RLIMIT_DATA, LEAST_DATA) ||
           is_limited_below(RLIMIT_AS, LEAST_ADDRESSES);
}

static bool names_auditor(const char *program, char *const *words, char *const *entries)
{
    for (bool is_loader = strstr(program, "/ld-linux"); is_loader && words && *words; words++)
        if (strcmp(*words, "--audit") == 0)
            return true;
    return environment_get(entries, "LD_AUDIT");
}

enum obstacle executable_examine(int folder, const char *path, char *const *words,
                                 char *const *entries, struct inheritance *inheritance,
                                 char program[EXECUTABLE_PATH_SIZE])
{
    char interpreter[FIRST_BYTES];
    enum obstacle obstacle = OBSTACLE_NONE;
    for (int depth = 0; depth <= MAX_INTERPRETERS && (depth == 0 || *path); depth++) {
        /* An empty path is fexecve's, whose descriptor may not be open for reading. */
        struct text_buffer name = *path ? text_buffer_over(program, EXECUTABLE_PATH_SIZE)
                                        : descriptor_path(folder, program, EXECUTABLE_PATH_SIZE);
        text_add(&name, path);
        obstacle = examine_file(depth == 0 ? folder : AT_FDCWD, program, interpreter,
                                &inheritance->audited);
        path = interpreter;
    }
    inheritance->audited |= names_auditor(program, words, entries);
    if (obstacle != OBSTACLE_NO_FILE && only_asks_loader(program, words, entries))
        return OBSTACLE_LOADER_QUERY;
    if (obstacle != OBSTACLE_NONE)
        return obstacle;
    if (glob_matches("*/valgrind", program) || glob_matches("*/valgrind.bin", program))
        return OBSTACLE_VALGRIND;
    if (names_sanitizer(environment_get(entries, "LD_PRELOAD")))
        return OBSTACLE_SANITIZER;
    if (limits_leave_no_room())
        return OBSTACLE_MEMORY_LIMIT;
    return os_syscall(SYS_access, inheritance->library, R_OK) < 0 ? OBSTACLE_NO_LIBRARY
                                                                  : OBSTACLE_NONE;
}

const char *executable_search(const char *name, const char *search_path,
                              char found[EXECUTABLE_PATH_SIZE])
{
    if (strchr(name, '/'))
        return name;
    for (const char *at = search_path ? search_path : "/bin:/usr/bin";; at++) {
        size_t length = strcspn(at, ":");
        struct text_buffer path = text_buffer_over(found, EXECUTABLE_PATH_SIZE);
        text_add_bytes(&path, at, length);
        text_add(&path, length > 0 ? "/" : "./", name);
        struct stat status = { 0 };
        if (os_syscall(SYS_access, found, X_OK) == 0 && os_syscall(SYS_stat, found, &status) == 0 &&
            S_ISREG(status.st_mode))
            return found;
        at += length;
        if (!*at)
            return name;
    }
}
