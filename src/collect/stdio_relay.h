/* Our standard descriptors, joined to those of a program at the far end of a link. */
#pragma once

#include "format/messages.h"

/* Asks for the relay, and says which of our outputs are terminals. */
void stdio_relay_request(StartMessage *start);

typedef struct StdioRelay StdioRelay;

/* Unless it `gets_input`, the program's input is empty. If it `merges_lines`, it writes only whole
 * ones, so that those of several programs do not mix. */
StdioRelay *stdio_relay_new(Link *link, bool gets_input, bool merges_lines);
void stdio_relay_free(StdioRelay *relay);

/* For when the link is lost. */
void stdio_relay_release_partial_lines(StdioRelay *relay);

/* Whether output that has arrived is still to be written. */
bool stdio_relay_is_behind(const StdioRelay *relay);

/* The errno for which output was lost, or 0. */
int stdio_relay_write_error(const StdioRelay *relay);

/* Whether the program's output has all been written. */
bool stdio_relay_is_done(const StdioRelay *relay);
