#!/usr/bin/env python3
"""Fails if modules of one of the product's crates import each other, directly or in a ring.

An import is followed through `pub use` to the file that defines the name. Passing a name on is no
import itself, and neither is anything in a test.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

USE = re.compile(r"^\s*(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)
COMMENT_OR_TEST = re.compile(r"(?m)^ *//.*|^#\[cfg\(test\)\]\nmod \w+ \{(?s:.*)")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def leaves(tree: str) -> Iterator[Name]:
    """`a::{b, c::d}` gives `a::b` and `a::c::d`."""
    prefixes: list[Name] = [()]
    for path, end in re.findall(r"([^{},]*)([{},]|$)", re.sub(r" as \w+|\s", "", tree)):
        name = prefixes[-1] + tuple(part for part in path.split("::") if part not in ("", "self"))
        if end == "{":
            prefixes.append(name)
        elif path:
            yield name
        if end == "}":
            prefixes.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Name, str] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
            if parts[-1] != "tests":
                text = COMMENT_OR_TEST.sub("", file.read_text())
                self.texts[module] = self.texts.get(module, "") + text

    def definer(self, module: Name, name: Name) -> Name | None:
        """The module that defines what `module` calls `name`, if it is in this crate."""
        first, rest = name[0], name[1:]
        if first in ("crate", "super") or (*module, first) in self.texts:
            inner = {"crate": (), "super": module[:-1]}.get(first, (*module, first))
            if not rest:
                return inner
            return self.definer(inner, rest) or inner
        for _, tree in USE.findall(self.texts[module]):
            for leaf in leaves(tree):
                if leaf[-1] == first and len(leaf) > 1 and leaf[0] != first:
                    return self.definer(module, leaf + rest)
        return None

    def imports(self, module: Name) -> set[Name]:
        text = self.texts[module]
        code = re.sub(r'"[^"\n]*"|mod \w+;', "", USE.sub("", text))
        words = set(re.findall(r"\w+", code))
        names = [tuple(path.split("::")) for path in PATH.findall(code)]
        for is_public, tree in USE.findall(text):
            names += [leaf for leaf in leaves(tree) if not is_public or leaf[-1] in words]
        found = (self.definer(module, name) for name in names)
        return {other for other in found if other is not None and other != module}


def main() -> int:
    failures = 0
    for source in sorted([*Path().glob("*/src"), *Path().glob("libs/*/src")]):
        crate = Crate(source)
        graph = {module: crate.imports(module) for module in crate.texts}
        while True:
            try:
                TopologicalSorter(graph).prepare()
                break
            except CycleError as error:
                ring = error.args[1]
                names = ("::".join(module) or "crate" for module in reversed(ring))
                print(f"{source}: {' imports '.join(names)}", file=sys.stderr)
                graph[ring[1]].remove(ring[0])
                failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
