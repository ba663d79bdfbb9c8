#include "source/live/socket.h"

#include <arpa/inet.h>

#include "unit.h"

#define TAIL                                                                                                 \
    " 01 00000000:00000000 00:00000000 00000000  1000        0 4711 1 0000000000000000 20 4 30 10 -1\n"
#define IPV4_LINE "  12: 0100007F:1F90 0200000A:0050" TAIL
#define IPV6_LINE "   0: 00000000000000000000000001000000:1F90 B80D0120000000000000000007000000:01BB" TAIL

TEST(a_line_gives_both_addresses_and_the_inode)
{
    struct socket_entry entry;
    char text[INET6_ADDRSTRLEN];
    assert_true(socket_parse_entry(text_cursor(IPV4_LINE), &entry));
    assert_int_equal(entry.inode, 4711);
    assert_int_equal(ntohs(entry.local.ipv4.sin_port), 8080);
    assert_string_equal(inet_ntop(AF_INET, &entry.peer.ipv4.sin_addr, text, sizeof text), "10.0.0.2");
    assert_true(socket_parse_entry(text_cursor(IPV6_LINE), &entry));
    assert_int_equal(ntohs(entry.peer.ipv6.sin6_port), 443);
    assert_string_equal(inet_ntop(AF_INET6, &entry.peer.ipv6.sin6_addr, text, sizeof text), "2001:db8::7");
}

TEST(the_heading_and_lines_cut_before_the_inode_are_refused)
{
    struct socket_entry entry;
    assert_false(socket_parse_entry(text_cursor("  sl  local_address rem_address   st tx_queue"), &entry));
    const char *line = IPV6_LINE;
    for (size_t size = 0; line + size <= strstr(line, "4711"); size++)
        assert_false(socket_parse_entry(cursor_over(line, size), &entry));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_gives_both_addresses_and_the_inode),
        cmocka_unit_test(the_heading_and_lines_cut_before_the_inode_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
