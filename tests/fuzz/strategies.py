"""Input that is nearly right, which gets further into a parser than noise does."""

from hypothesis import strategies as st

ODD_TEXT = ["\0", "\ud800", "\udc80", "\x1b[2J", "\r", "\n", "\u2028", "\u202e", "İ", "²", "😀"]
LONG_NUMBER = "9" * 5_000  # `int` refuses more than 4,300 digits


def soup(*pieces, max_size=12):
    """The pieces in any order, with a little noise between them."""
    is_text = isinstance(pieces[0], str)
    noise = st.text(max_size=3) | st.sampled_from(ODD_TEXT) if is_text else st.binary(max_size=3)
    piece = st.sampled_from(pieces)
    return st.lists(st.one_of(piece, piece, piece, noise), max_size=max_size).map(
        pieces[0][:0].join
    )


def json_values(texts):
    scalars = texts | st.sampled_from([None, True, False, 0, -1, 2**64, 1.5, float("nan"), 1e999])
    return st.one_of(
        scalars,
        st.lists(scalars, max_size=3),
        st.dictionaries(texts, scalars | st.just([{}]), max_size=2),
    )


def _paths(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value if isinstance(value, list) else ())
    )
    for key, child in children:
        yield (*path, key)
        yield from _paths(child, (*path, key))


_ABSENT = object()


def _with(value, path, new):
    key, *rest = path
    copy = value.copy()
    copy[key] = _with(value[key], rest, new) if rest else new
    if copy[key] is _ABSENT:
        del copy[key]
    return copy


@st.composite
def damaged(draw, samples, values, *, spare=()):
    """A sample with up to three fields replaced or removed. The top-level keys in `spare` stay."""
    value = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 3))):
        if paths := [path for path in _paths(value) if len(path) > 1 or path[0] not in spare]:
            value = _with(value, draw(st.sampled_from(paths)), draw(values | st.just(_ABSENT)))
    return value


@st.composite
def cut_up(draw, data):
    """The bytes as a network may hand them over."""
    cuts = sorted(draw(st.sets(st.integers(0, len(data)), max_size=6)))
    return [data[a:b] for a, b in zip([0, *cuts], [*cuts, len(data)], strict=True) if a < b]
