"""A shader sees only so much of a buffer through one binding. A longer one is given several."""

import functools
import re

DECLARATION = r"@group\(0\) @binding\(\d+\) (var<storage, \w+>) (\w+): array<(.+)>;\n"


@functools.cache
def in_pieces(source: str, counts: tuple[int, ...], length: int) -> str:
    """The same shader, with buffer n bound as counts[n] pieces of `length` entries."""
    declared, source = re.findall(DECLARATION, source), re.sub(DECLARATION, "", source)
    binding = 1
    for (access, name, entry), count in zip(declared, counts, strict=True):
        if count > 1:
            source = _redirected(source, name, entry, count, length)
        for piece in [f"{name}_{k}" for k in range(count)] if count > 1 else [name]:
            source += f"@group(0) @binding({binding}) {access} {piece}: array<{entry}>;\n"
            binding += 1
    return source


def _redirected(source: str, name: str, entry: str, count: int, length: int) -> str:
    def in_its_piece(statement: str, at: str) -> str:
        cases = ""
        for k in range(count):
            there = statement.replace(f"{name}[{at}]", f"{name}_{k}[u32({at}) % {length}u]")
            cases += f"{'default' if k == count - 1 else f'case {k}u'}: {{ {there} }}\n"
        return f"switch u32({at}) / {length}u {{\n{cases}}}"

    place = rf"\b{name}\[([^\]]+)\]"
    if entry.startswith("atomic"):  # as in gpu_source.PUT_ADD
        swapping = rf"(?s)var seen = atomicLoad\(&{place}.*?old_value;\s*}}"
        return re.sub(swapping, lambda found: in_its_piece(found[0], found[1]), source)
    source = re.sub(rf"{place} = [^;]+;", lambda found: in_its_piece(found[0], found[1]), source)
    reading = in_its_piece(f"return {name}[n];", "n")
    source = re.sub(place, rf"read_{name}(\1)", source)
    return source + f"fn read_{name}(n: i32) -> {entry} {{ {reading} }}\n"
