#include <sys/socket.h>
#include <unistd.h>

#include "format/error.h"
#include "format/link.h"
#include "format/pump.h"
#include "format/stream.h"
#include "unit.h"

typedef struct {
    Link *link;
    int fd;
    GError *loss;
} End;

typedef struct {
    End near;
    End far;
} Pair;

static void keep_loss(const GError *cause, void *context)
{
    End *end = context;
    assert_null(end->loss);
    end->loss = g_error_copy(cause);
}

static int open_pair(void **state)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) != 0)
        return -1;
    Pair *pair = *state = g_new0(Pair, 1);
    pair->near = (End){link_new(fds[0], fds[0], keep_loss, &pair->near), fds[0], NULL};
    pair->far = (End){link_new(fds[1], fds[1], keep_loss, &pair->far), fds[1], NULL};
    return 0;
}

static int close_pair(void **state)
{
    g_autofree Pair *pair = *state;
    g_clear_pointer(&pair->near.link, link_free);
    g_clear_pointer(&pair->far.link, link_free);
    g_clear_error(&pair->near.loss);
    g_clear_error(&pair->far.loss);
    return 0;
}

/* Both ends are in this thread, so once nothing is ready nothing more will happen. */
static void settle(void)
{
    while (g_main_context_iteration(NULL, false))
        continue;
}

static void send_text(Link *link, Channel channel, const char *text)
{
    link_send(link, channel, (Bytes){(const uint8_t *)text, strlen(text)});
}

static void assert_holds(const Link *link, Channel channel, const char *text)
{
    Bytes bytes = link_peek(link, channel);
    assert_int_equal(bytes.size, strlen(text));
    assert_memory_equal(bytes.data, text, bytes.size);
}

static void channels_and_directions_stay_apart(void **state)
{
    Pair *pair = *state;
    send_text(pair->near.link, CHANNEL_STDOUT, "one ");
    send_text(pair->near.link, CHANNEL_LIMIT - 1, "last");
    send_text(pair->near.link, CHANNEL_STDOUT, "two");
    send_text(pair->far.link, CHANNEL_STDOUT, "back");
    link_end_channel(pair->near.link, CHANNEL_STDOUT);
    settle();
    assert_holds(pair->far.link, CHANNEL_STDOUT, "one two");
    assert_holds(pair->far.link, CHANNEL_LIMIT - 1, "last");
    assert_holds(pair->near.link, CHANNEL_STDOUT, "back");
    assert_false(link_channel_ended(pair->far.link, CHANNEL_STDOUT));
    link_consume(pair->far.link, CHANNEL_STDOUT, 7);
    assert_true(link_channel_ended(pair->far.link, CHANNEL_STDOUT));
}

static void an_unread_channel_holds_up_only_itself(void **state)
{
    enum { SIZE = 3 * LINK_WINDOW };
    Pair *pair = *state;
    g_autofree uint32_t *numbers = g_malloc(SIZE);
    for (uint32_t i = 0; i < SIZE / sizeof *numbers; i++)
        numbers[i] = i;
    link_send(pair->near.link, CHANNEL_RECORDING, (Bytes){(uint8_t *)numbers, SIZE});
    settle();
    send_text(pair->near.link, CHANNEL_CONTROL, "urgent");
    settle();
    assert_int_equal(link_backlog(pair->near.link, CHANNEL_RECORDING), SIZE - LINK_WINDOW);
    assert_holds(pair->far.link, CHANNEL_CONTROL, "urgent");

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t done = 0; done < SIZE; settle()) {
        Bytes bytes = link_peek(pair->far.link, CHANNEL_RECORDING);
        assert_in_range(bytes.size, 1, LINK_WINDOW);
        size_t size = g_rand_int_range(random, 1, (int)bytes.size + 1);
        assert_int_equal(memcmp(bytes.data, (uint8_t *)numbers + done, size), 0);
        link_consume(pair->far.link, CHANNEL_RECORDING, size);
        done += size;
    }
}

static void a_record_may_span_frames(void **state)
{
    Pair *pair = *state;
    g_autofree char *text = g_strnfill(100000, 'x');
    link_send_record(pair->near.link, CHANNEL_FILES, stream_format.schema,
                     &(Record){RECORD_NOTE, .note = {"long", text}});
    settle();
    Record record;
    assert_true(link_receive_record(pair->far.link, CHANNEL_FILES, stream_format.schema, &record));
    assert_string_equal(record.note.text, text);
    assert_false(link_receive_record(pair->far.link, CHANNEL_FILES, stream_format.schema, &record));
}

static void last_words_arrive_before_the_loss(void **state)
{
    Pair *pair = *state;
    send_text(pair->near.link, CHANNEL_STDERR, "goodbye");
    g_main_context_iteration(NULL, false);
    g_clear_pointer(&pair->near.link, link_free);
    send_text(pair->far.link, CHANNEL_STDIN, "to nobody");
    settle();
    assert_non_null(pair->far.loss);
    assert_holds(pair->far.link, CHANNEL_STDERR, "goodbye");
}

static void a_channel_out_of_range_loses_the_link(void **state)
{
    Pair *pair = *state;
    const uint8_t frame[] = {1, 3, CHANNEL_LIMIT, 1, 'x'};
    assert_int_equal(write(pair->near.fd, frame, sizeof frame), sizeof frame);
    settle();
    assert_true(g_error_matches(pair->far.loss, SONDE_ERROR, ERROR_DAMAGED));
}

static void silence_loses_the_link(void **state)
{
    Pair *pair = *state;
    link_require_heartbeats(pair->near.link, 1);
    while (!pair->near.loss)
        g_main_context_iteration(NULL, true);
    assert_non_null(strstr(pair->near.loss->message, "nothing came"));
    assert_null(pair->far.loss);
}

static void assert_written(int fd, const char *text)
{
    char written[32] = "";
    assert_true(recv(fd, written, sizeof written - 1, MSG_DONTWAIT) > 0);
    assert_string_equal(written, text);
}

static void a_pump_holds_a_partial_line_that_came_before_it(void **state)
{
    Pair *pair = *state;
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    send_text(pair->far.link, CHANNEL_STDOUT, "one\ntw");
    settle();
    Pump *pump = pump_out_of_link(pair->near.link, CHANNEL_STDOUT, fds[1], true);
    assert_written(fds[0], "one\n");
    send_text(pair->far.link, CHANNEL_STDOUT, "o\nthr");
    settle();
    assert_written(fds[0], "two\n");
    pump_release_partial_line(pump);
    assert_written(fds[0], "thr");
    pump_free(pump);
    close(fds[0]);
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, open_pair, close_pair)

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        PAIR_TEST(channels_and_directions_stay_apart),
        PAIR_TEST(an_unread_channel_holds_up_only_itself),
        PAIR_TEST(a_record_may_span_frames),
        PAIR_TEST(last_words_arrive_before_the_loss),
        PAIR_TEST(a_channel_out_of_range_loses_the_link),
        PAIR_TEST(silence_loses_the_link),
        PAIR_TEST(a_pump_holds_a_partial_line_that_came_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
