from probdb.progress import progress, reporting_to


def test_a_listener_hears_of_the_outermost_bar_only():
    heard = []
    with reporting_to(lambda *step: heard.append(step)), progress("outer", 3) as advance:
        with progress("inner", None) as inner:
            inner(1)
        advance(1)
        advance(2)
    with progress("unheard", 1) as advance:
        advance(1)
    assert heard == [("outer", 0, 3), ("outer", 1, 3), ("outer", 3, 3)]
