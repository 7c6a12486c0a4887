#include "report/symbols/short_name.h"

#include "text/text.h"

#include <libiberty/safe-ctype.h>
#include <string.h>

#define CALL_OPERATOR "operator()"

/* Past the bracket that closes the one at `text`. */
static const char *after_brackets(const char *text)
{
    size_t depth = 0;
    do {
        depth += strchr("<[({", *text) != NULL;
        depth -= strchr(">])}", *text) != NULL;
    } while (*++text && depth > 0);
    return text;
}

/* Copies types without their scopes and template arguments, and returns the end of the copy. */
static char *copy_types(char *out, const char *text, const char *end)
{
    for (char *word = out; text < end;) {
        if (strchr("<[{", *text) || text_after(text, "(anonymous namespace)")) {
            text = after_brackets(text);
        } else if (text_after(text, "::")) {
            out = word;
            text += 2;
        } else if (*text == ' ') {
            if (text[-1] != ',')
                *out++ = '_';
            word = out;
            text++;
        } else {
            *out++ = *text;
            word = ISIDNUM(*text++) ? word : out;
        }
    }
    return out;
}

/* Copies what follows the word "operator", and moves `*text` past it. */
static char *copy_operator(char *out, const char **text)
{
    const char *start = *text;
    if (*start == ' ') {
        *text = strchrnul(start, '(');
        return copy_types(out, start, *text);
    }
    bool is_pair = text_after(start, "()") || text_after(start, "[]");
    *text += is_pair ? 2 : strspn(start, "<>=!+-*/%&|^~,");
    out = mempcpy(out, start, (size_t)(*text - start));
    *text += text_after(*text, " <") != NULL;
    return out;
}

/* Past gcc's or clang's name for the class of a lambda, or NULL. */
static const char *after_lambda(const char *text)
{
    if (text_after(text, "{lambda"))
        return text_after(after_brackets(text), "::");
    const char *number = text_after(text, "$_");
    return number ? text_after(number + strspn(number, "0123456789"), "::") : NULL;
}

const char *short_name(struct pool *pool, const char *demangled)
{
    char *name = pool_string(pool, demangled), *out = name;
    bool is_template = false;
    for (const char *c = demangled, *rest; *c;) {
        bool starts_part = out == name || out[-1] == ':';
        if ((rest = text_after(c, "(anonymous namespace)::"))) {
            c = rest;
        } else if (starts_part && after_lambda(c)) {
            return pool_format(pool, "%.*s" CALL_OPERATOR, (int)(out - name), name);
        } else if (starts_part && (rest = text_after(c, "operator")) && !ISIDNUM(*rest)) {
            c = rest;
            out = copy_operator(mempcpy(out, "operator", strlen("operator")), &c);
        } else if (*c == '(') {
            rest = after_brackets(c);
            if (!strpbrk(rest, ":(")) {
                out = is_template ? out : copy_types(out, c, strchr(c, '\0'));
                break;
            }
            /* It was part of the return type, or the function around a local class. */
            c = text_after(rest, " const") ?: rest;
        } else if (*c == '<' || *c == '[') {
            is_template |= *c == '<';
            c = after_brackets(c);
        } else {
            is_template = false;
            *out++ = *c;
            out = *c++ == ' ' ? name : out;
        }
    }
    *out = '\0';
    return *name ? name : demangled;
}

const char *short_name_parameters(const char *name)
{
    const char *call = strstr(name, CALL_OPERATOR);
    return strchrnul(call ? call + strlen(CALL_OPERATOR) : name, '(');
}

const char *short_name_base(const char *name)
{
    const char *colon = memrchr(name, ':', (size_t)(short_name_parameters(name) - name));
    return colon ? colon + 1 : name;
}
