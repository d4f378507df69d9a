from datetime import datetime
from itertools import product

import pytest

from fraudjob.store import lifecycle
from fraudjob.store.folder import StateFolder
from fraudjob.store.ledger import open_store
from fraudjob.store.records.files import FileRecord

FILE = FileRecord(number=1, name="a.csv", sha256="a", role="events", received=datetime(2026, 1, 1))


@pytest.fixture
def store(tmp_path):
    with open_store(StateFolder(tmp_path), write=True) as store:
        yield store


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *product(["held", "crashed", "refused", "repeat", "discarded"], ["pending", "done"]),
        ("done", "new"),
        ("done", "held"),
        ("repeat", "new"),
    ],
)
def test_no_file_enters_or_leaves_the_history_unchecked(store, before, after):
    store.files.save(FILE.replace(state=before))
    with pytest.raises(ValueError, match=f"from {before} to {after}"):
        store.files.save(FILE.replace(state=after))
    assert store.files.all()[0].state == before


def test_a_release_forgets_the_reading_and_keeps_the_rank():
    held = lifecycle.hold(FILE.replace(contents={"rows": 5}, place={"rank": 3}), [])
    freed = lifecycle.release(held)
    assert (freed.state, freed.released, freed.contents.rows, freed.place.rank) == (
        "new",
        True,
        0,
        3,
    )


def test_the_clock_is_that_of_accepted_files(store):
    for number, (state, day) in enumerate([("done", 2), ("held", 9), ("pending", 3)], 1):
        store.files.save(
            FILE.replace(number=number, state=state, contents={"clock": datetime(2026, 1, day)})
        )
    assert store.files.clock() == datetime(2026, 1, 3)


def test_an_inner_transaction_fails_alone_and_commits_only_with_the_outer(store):
    def save(number, *, fails=False):
        with store.transaction():
            store.files.save(FILE.replace(number=number))
            if fails:
                raise KeyError

    with store.transaction():
        save(1)
        with pytest.raises(KeyError):
            save(2, fails=True)
        save(3)
    with pytest.raises(KeyError), store.transaction():
        save(4)
        save(5, fails=True)
    assert [file.number for file in store.files.all()] == [1, 3]


def test_a_file_that_was_there_when_the_process_died_goes_alone(store):
    files = [store.files.save(FILE.replace(number=number)) for number in range(1, 7)]

    def groups():
        return [[f.number for f in each] for each in store.files.in_groups(files, lambda _: 0.25)]

    with store.files.counting_crashes(*files[1:3]):
        assert groups() == [[1], [2], [3], [4, 5, 6]]
    assert groups() == [[1, 2, 3, 4], [5, 6]]
