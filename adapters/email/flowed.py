"""Undoing the soft line breaks of format=flowed (RFC 3676)."""


def unflow(text: str, *, delete_space: bool) -> str:
    """Join each line that ends in a space to the next one, if that is quoted as deeply."""
    lines: list[tuple[int, list[str]]] = []
    is_open = False
    for line in text.split("\n"):
        words = line.lstrip(">")
        depth = len(line) - len(words)
        words = words.removeprefix(" ")
        is_signature = words == "-- "
        if not (is_open and words and lines[-1][0] == depth) or is_signature:
            lines.append((depth, []))
        is_open = words.endswith(" ") and not is_signature
        lines[-1][1].append(words[:-1] if is_open and delete_space else words)
    return "\n".join(_written(depth, "".join(pieces)) for depth, pieces in lines)


def _written(depth: int, words: str) -> str:
    if depth:
        return f"{'>' * depth} {words}"
    # The sender put a space before this ">" to say that it is no quote.
    return f" {words}" if words.startswith(">") else words
