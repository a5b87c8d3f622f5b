"""A program that was written against one release keeps working in every later one."""

import pytest

from tools import public_api


@pytest.fixture(scope="module")
def current():
    return public_api.current()


def test_nothing_is_removed(current):
    assert sorted(public_api.recorded() - current) == []


def test_all_that_is_public_is_recorded(current):
    assert sorted(current - public_api.recorded()) == [], "run `python -m tools.public_api`"


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, c=2: 0, False),
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a, c=2, b=1: 0, True),
        (lambda a, b=2: 0, True),
        (lambda a, b=1, *, c: 0, True),
        (lambda other, b=1: 0, True),
        (lambda a: 0, True),
    ],
)
def test_which_changes_of_a_signature_count(later, breaks):
    assert bool(set(public_api.calls_of("f", lambda a, b=1: 0)) - set(public_api.calls_of("f", later))) == breaks


def test_a_header_is_read_without_its_bodies_and_private_parts():
    header = """
        enum class Kind { A, B = 2 };  // A comment.
        struct Row { int size = 0; std::map<int, int> options = {}; };
        class Box {
         public:
          explicit Box(Row row = {}) : row_(row) {}
          int size() const { return row_.size; }
         private:
          Row row_;
        };
        void open(const Box& box);
    """
    assert list(public_api.declarations(header)) == [
        "enum class Kind",
        "Kind::[0] A",
        "Kind::[1] B = 2",
        "struct Row",
        "Row::[0] int size = 0",
        "Row::[1] std::map<int, int> options = {}",
        "class Box",
        "Box::explicit Box(Row row = {})",
        "Box::int size() const",
        "void open(const Box& box)",
    ]
