/* Carries bytes between a descriptor and a channel of a link, one way, as a pipe would: the end of
 * the input closes the far descriptor, and a reader that goes away closes the near one.
 *
 * The descriptor may be shared with other processes, so its flags are left alone. */
#pragma once

#include "format/link.h"

typedef struct Pump Pump;

/* These take over `fd`, and close it when nothing more can pass. */
Pump *pump_into_link(int fd, Link *link, Channel channel);
/* With `holds_partial_lines`, a line waits for its end, unless it is very long. */
Pump *pump_out_of_link(Link *link, Channel channel, int fd, bool holds_partial_lines);
void pump_free(Pump *pump);

/* For a pump into the link: sends what can be read now, and ends there. */
void pump_finish(Pump *pump);

/* For a pump out of the link, when the end of a line will never come. */
void pump_release_partial_line(Pump *pump);

bool pump_is_done(const Pump *pump);

/* The errno that ended its writing, or 0. A reader that goes away is no error. */
int pump_write_error(const Pump *pump);
