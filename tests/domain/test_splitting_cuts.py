import pytest

from threadwise.domain import split


@pytest.mark.parametrize(
    ("text", "chunks"),
    [
        pytest.param("a" * 64, ["a" * 64], id="full"),
        pytest.param("a" * 65, ["a" * 64, "a"], id="one over"),
        pytest.param(
            "a" * 32 + "\n\nb\n" + "c" * 40, ["a" * 32, "b\n" + "c" * 40], id="late paragraph"
        ),
        pytest.param(
            "a" * 31 + "\n\nb\n" + "c" * 40, ["a" * 31 + "\n\nb", "c" * 40], id="early paragraph"
        ),
        pytest.param("a" * 16 + "\nb " + "c" * 60, ["a" * 16, "b " + "c" * 60], id="late line"),
        pytest.param("a" * 15 + "\nb " + "c" * 60, ["a" * 15 + "\nb", "c" * 60], id="early line"),
        pytest.param(
            "a" * 30 + "\n" + "b" * 33 + "\nc",
            ["a" * 30 + "\n" + "b" * 33, "c"],
            id="last line that fits",
        ),
        pytest.param("\n \n  a \n", ["  a"], id="blank edges"),
    ],
)
def test_a_cut_is_as_natural_as_it_can_be_without_wasting_much(text, chunks):
    assert split(text, max_characters=64) == chunks


@pytest.mark.parametrize("fence", ["```", "~~~"])
def test_a_cut_never_puts_a_fence_at_the_start_of_a_line(fence):
    assert split(f"{'a' * 58} b {fence}ccccc", max_characters=64) == ["a" * 58, f"b {fence}ccccc"]


@pytest.mark.parametrize("fence", ["```", "~~~~", "  ```"])
@pytest.mark.parametrize(("info", "language"), [("py title", "py"), ("", "")])
def test_a_code_block_goes_on_with_its_fence_and_language(fence, info, language):
    text = f"{fence}{info}\n{'a' * 40}\n{'b' * 40}\n{fence}"
    assert split(text, max_characters=64) == [
        f"{fence}{info}\n{'a' * 40}\n{fence}",
        f"{fence}{language}\n{'b' * 40}\n{fence}",
    ]


def test_a_block_that_ends_at_a_cut_leaves_no_empty_block_behind():
    block = f"```\n{'a' * 56}\n```"
    assert split(f"{block}`\nafter", max_characters=64) == [block, "after"]


@pytest.mark.parametrize("joined", ["👩\u200d💻", "e\u0301\u0302"])
@pytest.mark.parametrize("before", [62, 63])
def test_what_shows_as_one_character_is_not_cut(joined, before):
    assert split("a" * before + joined, max_characters=64) == ["a" * before, joined]


def test_bytes_are_counted_as_escaped_json():
    assert split("é" * 12, max_characters=500, max_bytes=66) == ["é" * 11, "é"]


def test_nor_does_a_cut_put_an_indented_fence_there():
    assert split(f"{'a' * 58} b   ```ccccc", max_characters=64) == ["a" * 58, "b   ```ccccc"]
