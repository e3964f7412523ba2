#pragma once

#include <stdbool.h>

/* Whether this program started under a seccomp filter that the probe is not under. */
bool sandbox_is_inherited(void);
