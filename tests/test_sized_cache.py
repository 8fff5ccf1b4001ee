from offturn.sized_cache import SizedCache


def test_old_values_are_dropped_and_their_room_is_free_again():
    cache = SizedCache(10)
    cache.put("old", 1, size=6)
    cache.drop_older_than(60)
    assert cache.get("old") == 1
    cache.drop_older_than(0)
    assert cache.get("old") is None
    cache.put("a", 2, size=5)
    cache.put("b", 3, size=5)
    assert (cache.get("a"), cache.get("b")) == (2, 3)
