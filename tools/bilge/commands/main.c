#include "tools/bilge/commands/command.h"

int main(int argc, char **argv)
{
    return command_dispatch(argv + (argc > 0));
}
