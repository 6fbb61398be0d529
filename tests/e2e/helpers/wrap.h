/* With the linker's --wrap=NAME, a program's calls of NAME go to wrap_NAME, and real_NAME is the original. */
#pragma once

#define WRAP(name) __typeof__(name) wrap_##name __asm__("__wrap_" #name), real_##name __asm__("__real_" #name)
