/* A buffer from malloc is given to setvbuf, and only the open stream points to
 * it. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static FILE *stream;

static NOINLINE void hold(void)
{
    char text[100];
    fill(text, sizeof text, 1);
    CHECK(stream = fdopen(memfd_create("log", 0), "w"));
    CHECK(setvbuf(stream, block(256, 0), _IOFBF, 256) == 0);
    for (size_t i = 0; i < sizeof text; i++)
        CHECK(fputc(text[i], stream) != EOF);
}

static NOINLINE void verify(void)
{
    char text[100];
    CHECK(fflush(stream) == 0);
    CHECK(pread(fileno(stream), text, sizeof text, 0) == sizeof text);
    CHECK(intact(text, sizeof text, 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
