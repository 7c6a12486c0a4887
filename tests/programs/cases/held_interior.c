/* Strings are known only by the address of their text, which follows a 3-byte
 * header, and a large block only by an address near its end. One unrelated
 * block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

enum { STRINGS = 16, HEADER = 3, LARGE = 300000 };
static unsigned char *volatile text[STRINGS], *volatile cursor;

static NOINLINE void hold(void)
{
    for (int i = 0; i < STRINGS; i++) {
        int length = 10 + 15 * i;
        unsigned char *p = calloc(1, HEADER + length);
        CHECK(p);
        p[0] = length;
        fill(text[i] = p + HEADER, length, i);
    }
    cursor = (unsigned char *)block(LARGE, 1) + LARGE - 10;
}

static NOINLINE void verify(void)
{
    for (int i = 0; i < STRINGS; i++)
        CHECK(text[i][-HEADER] == 10 + 15 * i && intact(text[i], 10 + 15 * i, i));
    CHECK(intact(cursor - (LARGE - 10), LARGE, 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
