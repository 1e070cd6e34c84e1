import pytest
from support.person import Person


@pytest.fixture
def person(home):
    """Runs a command on a terminal, in the throwaway home."""
    people = []

    def sit_down(*argv, **env):
        people.append(Person(argv, {**home.env, **env}, home.project))
        return people[-1]

    yield sit_down
    for each in people:
        each.close()
