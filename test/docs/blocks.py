#!/usr/bin/env python3
"""Gets the code blocks of the README and the manual to the compiler.

blocks.py fragments OUTPUT ROOT [PAGE...]  writes a source file that runs the fragments of all pages but those named
blocks.py programs ROOT COMPILER...        builds and runs each whole program, and checks each excerpt
blocks.py block PAGE LANGUAGE N            prints the page's Nth block in that language

A C++ block with a `main` is a whole program, and must print the `text` block that follows it. One after a comment
`<!-- from FILE -->` is an excerpt, and must stand in that file. One that begins with `template` or `#include` is put at
file scope. Any other is a fragment of a rank's body, which sees `world`, `B` and the page's earlier fragments.
"""
import pathlib
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass


@dataclass
class Block:
    page: pathlib.Path
    line: int
    language: str
    code: str
    source: str

    def is_program(self):
        return self.language == "cpp" and "int main(" in self.code and not self.source

    def located(self):
        return f'#line {self.line} "{self.page}"\n{self.code}'


def pages_of(root):
    return [pathlib.Path(root, "README.md"), *sorted(pathlib.Path(root, "docs").glob("*.md"))]


def blocks_of(page):
    page = pathlib.Path(page)
    text = page.read_text()
    return [Block(page, text.count("\n", 0, m.start(3)) + 1, m[2], m[3], m[1])
            for m in re.finditer(r"^(?:<!-- from (\S+) -->\n)?```(\w*)\n(.*?)^```$", text, re.M | re.S)]


def fragments(output, root, *left_out):
    pages = [p for p in pages_of(root) if p.name not in left_out]
    lines = ['#include "prelude.hpp"']
    for number, page in enumerate(pages):
        own = [b for b in blocks_of(page) if b.language == "cpp" and not b.source and not b.is_program()]
        body = [b for b in own if not b.code.startswith(("template", "#include"))]
        lines += [b.located() for b in own if b not in body]
        lines += [f"void page_{number}([[maybe_unused]] sw::comm<B>& world) {{"]
        lines += ["{\n" + b.located() for b in body] + ["}" * (len(body) + 1)]
    lines += ["int main(int argc, char** argv) { return run_pages(argc, argv, {%s}); }" % ", ".join(f"page_{n}" for n in range(len(pages)))]
    pathlib.Path(output).write_text("\n".join(lines) + "\n")
    pathlib.Path(output + ".d").write_text(f"{output}: {' '.join(str(p).replace(' ', chr(92) + ' ') for p in pages)}\n")


def check_excerpt(block):
    if "".join(block.code.split()) not in "".join((block.page.parent / block.source).read_text().split()):
        sys.exit(f"{block.page}:{block.line}: this is not in {block.source}")


def check_program(block, expected, root, compiler):
    with tempfile.NamedTemporaryFile(suffix=".cpp", mode="w") as source, tempfile.TemporaryDirectory() as folder:
        source.write(block.located())
        source.flush()
        subprocess.run([*compiler, "-std=c++23", "-pthread", f"-I{root}/include", source.name, "-o", f"{folder}/program"], check=True)
        printed = subprocess.run([f"{folder}/program"], check=True, timeout=60, capture_output=True, text=True).stdout
    if printed != expected:
        sys.exit(f"{block.page}:{block.line}: the program printed\n{printed}and not\n{expected}")


def programs(root, *compiler):
    count = 0
    for page in pages_of(root):
        blocks = blocks_of(page)
        for i, block in enumerate(blocks):
            if block.source:
                check_excerpt(block)
            if block.is_program():
                check_program(block, next(b.code for b in blocks[i:] if b.language == "text"), root, compiler)
                count += 1
    if count == 0:
        sys.exit("no program was found")


def block(page, language, number):
    print([b for b in blocks_of(page) if b.language == language][int(number) - 1].code, end="")


{"fragments": fragments, "programs": programs, "block": block}[sys.argv[1]](*sys.argv[2:])
