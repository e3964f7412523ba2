/* The words of a memory-consumption stream. They are stored in results. */
#pragma once

#define METRIC_ALLOCATED "allocated"
#define METRIC_ALLOCATIONS "allocations"
#define METRIC_PEAK "peak" /* in use when the stream's processes together had most */
#define METRIC_LEAKED "leaked"

#define INFO_HEAP_RECORDED "heap_recorded" /* allocations, of which some stand for many */
#define INFO_HEAP_PEAK_AT "heap_peak_s"

/* Begins the code of a note that says a part of the program is missing. It is shown as a warning.
 */
#define NOTE_UNRECORDED "unrecorded-"
#define NOTE_HEAP_SANDBOXED NOTE_UNRECORDED "sandboxed:" /* and the program's name */
#define NOTE_HEAP_APART NOTE_UNRECORDED "apart:"         /* and the library's name */
#define NOTE_HEAP_UNFINISHED "heap-unfinished"
