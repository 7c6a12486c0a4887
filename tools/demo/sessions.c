/* sessions COUNT: a service that forgets to break the link between a session and its user. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { HISTORY_SIZE = 4000 };

struct user {
    int references;
    struct session *session;
    char *name;
};

struct session {
    int references;
    struct user *user;
    char *history;
};

static struct user *user_new(const char *name)
{
    struct user *user = calloc(1, sizeof *user);
    user->name = strdup(name);
    return user;
}

static struct session *session_open(struct user *user)
{
    struct session *session = calloc(1, sizeof *session);
    session->history = memset(malloc(HISTORY_SIZE), '.', HISTORY_SIZE);
    session->user = user;
    user->session = session;
    session->references = 2; /* the caller's, and the user's */
    user->references = 1;
    return session;
}

static void session_release(struct session *session)
{
    if (--session->references > 0)
        return;
    free(session->history);
    free(session);
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    for (long i = 0; i < count; i++)
        session_release(session_open(user_new("guest")));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("served %ld sessions in %ld MB\n", count, usage.ru_maxrss / 1024);
    return 0;
}
