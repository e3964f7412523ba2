#include "exchange/perf/header.h"

#include <sys/stat.h>
#include <unistd.h>

#include "exchange/importer.h"
#include "format/error.h"
#include "format/shell_words.h"
#include "probe/clock.h"

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    FEATURELESS_HEADER_SIZE = 72,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    SECTION_MAX_SIZE = 64 << 20,
    EVENTS_MAX = 1 << 16,
    TEXT_MAX_SIZE = 4096,
    FEATURE_COUNT = 256,
};

enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_SAMPLE_TIMES = 21,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK_DATA = 29,
};

PerfHeader *perf_header_new(void)
{
    PerfHeader header = {
        .events = g_ptr_array_new(),
        .events_by_id = g_hash_table_new(NULL, NULL),
        .build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .tracepoint_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .data_size = UINT64_MAX,
    };
    return g_memdup2(&header, sizeof header);
}

void perf_header_free(PerfHeader *header)
{
    for (guint i = 0; i < header->events->len; i++) {
        g_free(((RecordedEvent *)header->events->pdata[i])->name);
        g_free(header->events->pdata[i]);
    }
    g_ptr_array_unref(header->events);
    g_hash_table_unref(header->events_by_id);
    g_hash_table_unref(header->build_ids);
    g_hash_table_unref(header->tracepoint_names);
    g_hash_table_unref(header->facts);
    g_free(header);
}

const char *perf_header_fact(const PerfHeader *header, const char *key)
{
    return g_hash_table_lookup(header->facts, key);
}

const FileIdentity *perf_header_build_id(const PerfHeader *header, const char *path)
{
    return g_hash_table_lookup(header->build_ids, path);
}

void perf_swap_fields(uint8_t *bytes, size_t size, const char *sizes)
{
    for (size_t field = 0; *sizes && (field = *sizes - '0') <= size; sizes++) {
        for (size_t i = 0; i < field / 2; i++) {
            uint8_t first = bytes[i];
            bytes[i] = bytes[field - 1 - i];
            bytes[field - 1 - i] = first;
        }
        bytes += field;
        size -= field;
    }
}

static uint8_t reverse_bits(uint8_t byte)
{
    uint8_t reversed = 0;
    for (int bit = 0; bit < 8; bit++)
        reversed |= (byte >> bit & 1) << (7 - bit);
    return reversed;
}

/* Its size has grown with the kernel, and what a file lacks is zero. */
static struct perf_event_attr read_attributes(const PerfHeader *header, Bytes bytes)
{
    struct perf_event_attr attributes = {0};
    if (bytes.size)
        memcpy(&attributes, bytes.data, MIN(bytes.size, sizeof attributes));
    if (!header->is_swapped)
        return attributes;
    /* A big-endian compiler fills the flags from the top bit of each byte. */
    perf_swap_fields((uint8_t *)&attributes, sizeof attributes, "4488881111111144888844842");
    uint8_t *flags = (uint8_t *)(&attributes.read_format + 1);
    for (size_t i = 0; i < sizeof(uint64_t); i++)
        flags[i] = reverse_bits(flags[i]);
    return attributes;
}

static void add_event(PerfHeader *header, Bytes attributes, Bytes ids)
{
    if (header->events->len >= EVENTS_MAX)
        return;
    RecordedEvent *event = g_new0(RecordedEvent, 1);
    event->attributes = read_attributes(header, attributes);
    g_ptr_array_add(header->events, event);
    for (Cursor cursor = cursor_over(ids); cursor.left >= sizeof(uint64_t);)
        g_hash_table_insert(header->events_by_id, GSIZE_TO_POINTER(perf_uint(header, &cursor, 8)),
                            event);
}

static char *text_of(Bytes padded)
{
    return g_strndup(padded.size ? (const char *)padded.data : "", MIN(padded.size, TEXT_MAX_SIZE));
}

static char *read_text(const PerfHeader *header, Cursor *cursor)
{
    return text_of(cursor_bytes(cursor, perf_uint(header, cursor, 4)));
}

static void set_fact(PerfHeader *header, const char *key, char *text)
{
    if (*text)
        g_hash_table_insert(header->facts, (char *)key, text);
    else
        g_free(text);
}

static void name_event(RecordedEvent *event, char *name)
{
    if (event && *name && !event->name)
        event->name = name;
    else
        g_free(name);
}

static RecordedEvent *event_of_id(const PerfHeader *header, uint64_t id)
{
    return g_hash_table_lookup(header->events_by_id, GSIZE_TO_POINTER(id));
}

static void read_event_names(PerfHeader *header, Cursor *cursor)
{
    uint32_t count = perf_uint(header, cursor, 4);
    uint32_t attributes_size = perf_uint(header, cursor, 4);
    for (uint32_t i = 0; i < count && cursor->left; i++) {
        cursor_bytes(cursor, attributes_size);
        uint64_t id_count = perf_uint(header, cursor, 4);
        char *name = read_text(header, cursor);
        Cursor ids = cursor_over(cursor_bytes(cursor, id_count * sizeof(uint64_t)));
        RecordedEvent *event = event_of_id(header, perf_uint(header, &ids, 8));
        name_event(event || count != header->events->len ? event : header->events->pdata[i], name);
    }
}

/* What follows `--` is the program. Without that mark, perf's own words are all there is. */
static void read_command(PerfHeader *header, Cursor *cursor)
{
    g_autoptr(GString) command = g_string_new(NULL);
    bool is_program = false;
    for (uint32_t left = perf_uint(header, cursor, 4);
         left && cursor->left && command->len < TEXT_MAX_SIZE; left--) {
        g_autofree char *word = read_text(header, cursor);
        if (!is_program && strcmp(word, "--") == 0 && left > 1) {
            is_program = true;
            g_string_truncate(command, 0);
        } else {
            shell_append_word(command, word);
        }
    }
    set_fact(header, INFO_COMMAND, g_strdup(command->str));
}

/* Before Linux 5.11 every id was padded to 20 bytes, and linkers also make 16 and 8. */
static size_t unpadded_size(const uint8_t *id)
{
    static const uint8_t zeros[12];
    return !memcmp(id + 8, zeros, 12) ? 8 : !memcmp(id + 16, zeros, 4) ? 16 : 20;
}

static void read_build_id(PerfHeader *header, uint16_t misc, Cursor body)
{
    enum { ID_MAX_SIZE = 20, ID_FIELD_SIZE = 24, HAS_SIZE = 1 << 15 };
    cursor_u32(&body); /* pid */
    Bytes id = cursor_bytes(&body, ID_FIELD_SIZE);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || mode >= PERF_RECORD_MISC_GUEST_KERNEL)
        return;
    id.size = misc & HAS_SIZE ? MIN(id.data[ID_MAX_SIZE], ID_MAX_SIZE) : unpadded_size(id.data);
    FileIdentity identity = identity_from_bytes(IDENTITY_BUILD_ID, id);
    if (identity.kind == IDENTITY_NONE || !memcmp(id.data, (uint8_t[ID_MAX_SIZE]){0}, id.size))
        return;
    char *path = text_of(cursor_bytes(&body, body.left));
    const FileIdentity *known = perf_header_build_id(header, path);
    if (known && !identity_equal(known, &identity))
        identity = (FileIdentity){0};
    g_hash_table_insert(header->build_ids, path, g_memdup2(&identity, sizeof identity));
}

static void read_build_ids(PerfHeader *header, Cursor *cursor)
{
    while (cursor->left) {
        cursor_u32(cursor);
        uint16_t misc = perf_uint(header, cursor, 2);
        uint64_t size = perf_uint(header, cursor, 2) - sizeof(struct perf_event_header);
        read_build_id(header, misc, cursor_over(cursor_bytes(cursor, size)));
    }
}

static void read_cpu_count(PerfHeader *header, Cursor *cursor)
{
    /* Those that are available and those online, in an order that has changed. */
    uint32_t first = perf_uint(header, cursor, 4);
    uint32_t second = perf_uint(header, cursor, 4);
    if (!cursor->failed)
        set_fact(header, INFO_CPUS_ONLINE, g_strdup_printf("%u", MIN(first, second)));
}

static void read_sample_times(PerfHeader *header, Cursor *cursor)
{
    uint64_t first_ns = perf_uint(header, cursor, 8);
    header->duration_s = (int64_t)((perf_uint(header, cursor, 8) - first_ns) / NS_PER_S);
}

static void read_clock_data(PerfHeader *header, Cursor *cursor)
{
    cursor_u64(cursor); /* version and clock */
    uint64_t real_ns = perf_uint(header, cursor, 8);
    header->real_time_offset_ns = real_ns - perf_uint(header, cursor, 8);
    header->has_real_time = !cursor->failed;
}

static const char *const text_features[] = {
    [FEATURE_HOST] = INFO_HOST,
    [FEATURE_KERNEL] = INFO_KERNEL,
    [FEATURE_ARCHITECTURE] = INFO_ARCHITECTURE,
    [FEATURE_CPU_MODEL] = INFO_CPU_MODEL,
};

static void (*const feature_readers[])(PerfHeader *header, Cursor *cursor) = {
    [FEATURE_BUILD_ID] = read_build_ids,        [FEATURE_CPU_COUNT] = read_cpu_count,
    [FEATURE_COMMAND] = read_command,           [FEATURE_EVENT_NAMES] = read_event_names,
    [FEATURE_SAMPLE_TIMES] = read_sample_times, [FEATURE_CLOCK_DATA] = read_clock_data,
};

static void read_feature(PerfHeader *header, uint64_t feature, Cursor cursor)
{
    if (feature < G_N_ELEMENTS(text_features) && text_features[feature])
        set_fact(header, text_features[feature], read_text(header, &cursor));
    else if (feature < G_N_ELEMENTS(feature_readers) && feature_readers[feature])
        feature_readers[feature](header, &cursor);
    header->is_directory |= feature == FEATURE_DIRECTORY;
}

static void read_tracepoint_name(PerfHeader *header, Cursor *cursor)
{
    enum { NAME_MAX_SIZE = 64 };
    uint64_t config = perf_uint(header, cursor, 8);
    g_hash_table_insert(header->tracepoint_names, GSIZE_TO_POINTER(config),
                        text_of(cursor_bytes(cursor, MIN(cursor->left, NAME_MAX_SIZE))));
}

void perf_header_apply(PerfHeader *header, uint32_t type, uint16_t misc, Bytes body)
{
    enum { UPDATE_OF_NAME = 2 };
    Cursor cursor = cursor_over(body);
    if (type == PERF_USER_ATTR) {
        Cursor field = cursor_at(body, offsetof(struct perf_event_attr, size));
        Bytes attributes =
            cursor_bytes(&cursor, perf_uint(header, &field, 4) ?: PERF_ATTR_SIZE_VER0);
        if (attributes.size >= PERF_ATTR_SIZE_VER0)
            add_event(header, attributes, cursor_bytes(&cursor, cursor.left));
    } else if (type == PERF_USER_EVENT_TYPE) {
        read_tracepoint_name(header, &cursor);
    } else if (type == PERF_USER_BUILD_ID) {
        read_build_id(header, misc, cursor);
    } else if (type == PERF_USER_FEATURE) {
        uint64_t feature = perf_uint(header, &cursor, 8);
        read_feature(header, feature, cursor);
    } else if (type == PERF_USER_EVENT_UPDATE && perf_uint(header, &cursor, 8) == UPDATE_OF_NAME) {
        RecordedEvent *event = event_of_id(header, perf_uint(header, &cursor, 8));
        name_event(event, text_of(cursor_bytes(&cursor, cursor.left)));
    }
}

/* NULL for one that the file does not hold. */
static GBytes *read_section(const Input *input, uint64_t offset, uint64_t size)
{
    if (size > SECTION_MAX_SIZE || offset > INT64_MAX)
        return NULL;
    g_autofree void *bytes = g_malloc(size);
    return pread(input->fd, bytes, size, (off_t)offset) == (ssize_t)size
               ? g_bytes_new_take(g_steal_pointer(&bytes), size)
               : NULL;
}

static GBytes *follow_section(const PerfHeader *header, const Input *input, Cursor *place)
{
    uint64_t offset = perf_uint(header, place, 8);
    uint64_t size = perf_uint(header, place, 8);
    return place->failed ? NULL : read_section(input, offset, size);
}

static Bytes bytes_in(GBytes *bytes)
{
    return bytes ? (Bytes){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)} : (Bytes){0};
}

static bool read_events(PerfHeader *header, const Input *input, Cursor *fields)
{
    uint64_t entry_size = perf_uint(header, fields, 8);
    g_autoptr(GBytes) table = follow_section(header, input, fields);
    if (!table || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
        return false;
    uint64_t room = SECTION_MAX_SIZE;
    for (Cursor cursor = cursor_over(bytes_in(table)); cursor.left;) {
        Bytes attributes = cursor_bytes(&cursor, entry_size - SECTION_SIZE);
        g_autoptr(GBytes) ids = follow_section(header, input, &cursor);
        if (!ids || g_bytes_get_size(ids) > room)
            return false;
        room -= g_bytes_get_size(ids);
        add_event(header, attributes, bytes_in(ids));
    }
    return header->events->len > 0;
}

/* The bits lie in C longs, whose size a big-endian file does not give. Every file names its host.
 */
static void read_feature_bits(const PerfHeader *header, Cursor fields, bool *has_feature)
{
    Cursor trial = fields;
    size_t size = perf_uint(header, &trial, 8) >> FEATURE_HOST & 1 ? 8 : 4;
    for (size_t first = 0; first < FEATURE_COUNT; first += 8 * size) {
        uint64_t word = perf_uint(header, &fields, size);
        for (size_t bit = 0; bit < 8 * size; bit++)
            has_feature[first + bit] = word >> bit & 1;
    }
}

static void read_features(PerfHeader *header, const Input *input, Cursor fields, uint64_t file_size)
{
    bool has_feature[FEATURE_COUNT];
    read_feature_bits(header, fields, has_feature);
    uint64_t at = header->data_offset + header->data_size;
    for (int feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!has_feature[feature])
            continue;
        g_autoptr(GBytes) entry = read_section(input, at, SECTION_SIZE);
        at += SECTION_SIZE;
        Cursor place = cursor_over(bytes_in(entry));
        uint64_t offset = perf_uint(header, &place, 8);
        uint64_t size = perf_uint(header, &place, 8);
        header->is_unfinished |= !entry || offset > file_size || size > file_size - offset;
        g_autoptr(GBytes) section = entry && feature < (int)G_N_ELEMENTS(feature_readers)
                                        ? read_section(input, offset, size)
                                        : NULL;
        if (section)
            read_feature(header, feature, cursor_over(bytes_in(section)));
    }
}

static bool read_file_header(PerfHeader *header, const Input *input, Cursor fields)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0 || !read_events(header, input, &fields))
        return false;
    header->data_offset = perf_uint(header, &fields, 8);
    uint64_t data_size = perf_uint(header, &fields, 8);
    g_autoptr(GBytes) names = follow_section(header, input, &fields);
    for (Cursor cursor = cursor_over(bytes_in(names)); cursor.left;)
        read_tracepoint_name(header, &cursor);
    /* perf fills in the size as it exits. */
    header->is_unfinished = !data_size;
    header->data_size = data_size ?: UINT64_MAX;
    if (data_size)
        read_features(header, input, fields, status.st_size);
    return !fields.failed && header->data_offset >= FEATURELESS_HEADER_SIZE;
}

static bool starts_with(Bytes head, const char *magic)
{
    return head.size >= MAGIC_SIZE && memcmp(head.data, magic, MAGIC_SIZE) == 0;
}

bool looks_like_perf_data(Bytes head)
{
    return starts_with(head, "PERFILE2") || starts_with(head, "2ELIFREP") ||
           starts_with(head, "PERFFILE");
}

/* The first version's magic is the same in both byte orders, but no header is this large. */
static uint64_t header_size(Bytes head, bool *is_swapped)
{
    Cursor cursor = cursor_at(head, MAGIC_SIZE);
    uint64_t size = cursor_u64(&cursor);
    *is_swapped = size > UINT32_MAX;
    return *is_swapped ? GUINT64_SWAP_LE_BE(size) : size;
}

bool perf_header_is_of_pipe(Bytes head)
{
    return header_size(head, &(bool){0}) == PIPE_HEADER_SIZE;
}

bool perf_header_read(PerfHeader *header, Input *input, GError **error)
{
    uint64_t size = header_size(input_peek(input, PIPE_HEADER_SIZE), &header->is_swapped);
    header->is_pipe = size == PIPE_HEADER_SIZE;
    header->written_s = input->modified_s;
    if (header->is_pipe) {
        header->data_offset = size;
        return input_skip(input, size);
    }
    Cursor fields = cursor_at(input_peek(input, MIN(size, FILE_HEADER_SIZE)), PIPE_HEADER_SIZE);
    return (read_file_header(header, input, fields) && input_skip(input, header->data_offset)) ||
           fail(error, ERROR_DAMAGED,
                "it is a perf.data file whose header is cut or damaged; copy or record it again");
}
