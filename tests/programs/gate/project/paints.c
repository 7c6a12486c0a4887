#include "widget.h"

int main(void)
{
    int length = 0;
    for (int i = 0; i < 10; i++)
        length += widget_paint("button");
    return length != 60;
}
