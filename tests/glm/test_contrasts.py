import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.contrasts import parse_contrast

CONDITIONS = ["faces", "objects", "scenes", "scrambled objects", "face-left", "maïs", "CS+", "CS-", "1", "2", "a (b/c)"]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("faces", {"faces": 1}),
        (" faces-objects ", {"faces": 1, "objects": -1}),
        ("faces − objects", {"faces": 1, "objects": -1}),
        ("objects - scrambled objects", {"objects": 1, "scrambled objects": -1}),
        ("face-left-faces", {"face-left": 1, "faces": -1}),
        (unicodedata.normalize("NFD", "maïs - faces"), {"maïs": 1, "faces": -1}),
        ("CS+ - CS-", {"CS+": 1, "CS-": -1}),
        ("1 - 2", {"1": 1, "2": -1}),
        ("2*faces - 1", {"faces": 2, "1": -1}),
        ("(a (b/c) + faces)/2", {"a (b/c)": 0.5, "faces": 0.5}),
        ("faces - (objects + scenes) / 2", {"faces": 1, "objects": -0.5, "scenes": -0.5}),
        ("-(faces - .5 * (objects - scenes * 4))", {"faces": -1, "objects": 0.5, "scenes": -2}),
        ("1/4 * faces + faces + scenes - scenes", {"faces": 1.25}),
        ("'faces' - `objects`", {"faces": 1, "objects": -1}),
        ("(" * 900 + "faces" + ")" * 900, {"faces": 1}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_weights_worked_out_on_paper(text, weights):
    assert parse_contrast(text, CONDITIONS) == weights


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends where"),
        ("faces -", "ends where"),
        ("Faces - objects", "'Faces' is not a condition. Did you mean 'faces'"),
        ("faces - scrambled object", "'scrambled object' is not a condition. Did you mean 'scrambled objects'"),
        ("faces > objects", "Write it like"),
        ("faces objects", "not a condition"),
        ("faces * objects", "cannot be read"),
        ("faces - 3", "'3' is not a condition"),
        ("(faces - objects", "brackets"),
        ("faces) - (objects", "brackets"),
        ("faces / 0", "divides by zero"),
        ("1e999 * faces", "too large"),
        ("faces - faces", "all zero"),
        ("len('faces')", "not a condition"),
        ("faces + " * 300 + "faces", "over the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_no_contrast_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_contrast(text, CONDITIONS)


def test_two_readings_need_quotes():
    conditions = ["face", "body", "face-body"]
    with pytest.raises(InputError, match="two ways"):
        parse_contrast("face-body", conditions)
    assert parse_contrast("'face-body'", conditions) == {"face-body": 1}
    assert parse_contrast("face - body", conditions) == {"face": 1, "body": -1}


names = st.text("abéß日 -+/*()2.$", min_size=1, max_size=6).map(lambda name: name.strip() or "a")
contrasts = st.dictionaries(names, st.integers(-9, 9).filter(bool), min_size=1, max_size=5)


@settings(max_examples=200)
@given(contrasts, st.lists(names, max_size=4), st.sampled_from(["", " "]))
def test_any_names_are_read_rightly_or_called_ambiguous(weights, others, space):
    def written(quote):
        return space.join(f"{weight:+}{space}*{space}{quote}{name}{quote}" for name, weight in weights.items())

    assert parse_contrast(written("'"), [*weights, *others]) == weights
    try:
        assert parse_contrast(written(""), [*weights, *others]) == weights
    except InputError as error:
        assert "two ways" in str(error) or "ends where" in str(error)


VALUES = {"a": 1.0, "b b": 100.0, "c-d": 10_000.0}
expressions = st.recursive(
    st.sampled_from(list(VALUES.items())),
    lambda inner: st.one_of(
        st.builds(lambda x, y: (f"{x[0]} + {y[0]}", x[1] + y[1]), inner, inner),
        st.builds(lambda x, y: (f"{x[0]} - ({y[0]})", x[1] - y[1]), inner, inner),
        st.builds(lambda x, k: (f"{k} * ({x[0]})", k * x[1]), inner, st.integers(-3, 3)),
        st.builds(lambda x, k: (f"({x[0]})/{k}", x[1] / k), inner, st.integers(1, 4)),
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(expressions.filter(lambda expression: abs(expression[1]) > 1e-6))
def test_weights_give_the_value_of_the_expression(expression):
    weights = parse_contrast(expression[0], VALUES)
    assert sum(weight * VALUES[name] for name, weight in weights.items()) == pytest.approx(expression[1])


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*CONDITIONS, *"+-*/()'. 0e\n"]) | st.text(max_size=2), max_size=8).map("".join))
def test_any_text_gives_weights_of_conditions_or_an_input_error(text):
    with suppress(InputError):
        assert set() < set(parse_contrast(text, CONDITIONS)) <= set(CONDITIONS)
