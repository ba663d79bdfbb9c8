#include "runtime/range_map.h"

#include "unit.h"

#define SPACE 500

TEST(the_latest_range_over_an_address_wins_as_in_a_painted_array)
{
    struct dice dice = {{1, 2, 3}};
    for (int round = 0; round < 40; round++) {
        CLEANUP(range_map_free) struct range_map map = {0};
        uint64_t painted[SPACE] = {0};
        for (uint64_t value = 1; value <= 300; value++) {
            const uint64_t start = dice_below(&dice, SPACE);
            const uint64_t end = start + dice_below(&dice, 1 + (SPACE - start) / (1 + round));
            assert_true(range_map_put(&map, (struct range_entry){start, end, value}));
            for (uint64_t addr = start; addr < end; addr++)
                painted[addr] = value;
            for (uint64_t addr = value % 7; addr < SPACE; addr += 7) {
                uint64_t found = 0;
                range_map_find(&map, addr, &found);
                assert_int_equal(found, painted[addr]);
            }
        }
    }
}

TEST(ranges_in_falling_order_make_few_layers)
{
    CLEANUP(range_map_free) struct range_map map = {0};
    for (uint64_t start = 100000; start > 0; start--)
        assert_true(range_map_put(&map, (struct range_entry){start, start + 1, start}));
    assert_in_range(map.layer_starts.count, 1, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_range_over_an_address_wins_as_in_a_painted_array),
        cmocka_unit_test(ranges_in_falling_order_make_few_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
