import time


def until(condition):
    """Its first true value. Other processes tell us nothing, so we look."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to be"
        time.sleep(0.01)
    return value
