"""Draws ratio against size, on logarithmic axes, as SVG."""
from html import escape
from math import log2

COLOURS = ["#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#cc79a7"]
WIDTH, HEIGHT, LEFT, TOP = 380, 280, 56, 36
SIZES = {"8 B": 3, "256 B": 8, "16 KiB": 14, "1 MiB": 20, "16 MiB": 24}


def label(x, y, words, anchor="middle"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(str(words))}</text>'


def line(points, colour, width=1):
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def style(number, count):
    """The last curve is the one to read."""
    return ("black", 3) if number == count - 1 else (COLOURS[number % len(COLOURS)], 1.5)


def panel(left, title, curves):
    def at(size, ratio):
        return left + WIDTH * (log2(size) - 3) / 21, TOP + HEIGHT * (4 - log2(ratio)) / 4.5

    yield label(left + WIDTH / 2, TOP - 14, title)
    for ratio in (1, 2, 4, 8, 16):
        yield line([at(8, ratio), at(2**24, ratio)], "#666" if ratio == 1 else "#ddd")
        yield label(left - 6, at(8, ratio)[1] + 4, f"{ratio}x", "end")
    for words, power in SIZES.items():
        yield label(at(2**power, 1)[0], TOP + HEIGHT + 16, words)
    for number, curve in enumerate(curves.values()):
        yield line([at(*point) for point in curve.items()], *style(number, len(curves)))


def plot(panels):
    """`panels` maps a title to curves, which map a name to the ratio at each size."""
    parts = [part for i, item in enumerate(panels.items()) for part in panel(LEFT + i * (WIDTH + LEFT + 10), *item)]
    names = list(next(iter(panels.values())))
    for number, name in enumerate(names):
        x, y = LEFT + 145 * number, TOP + HEIGHT + 44
        parts += [line([(x, y - 4), (x + 18, y - 4)], *style(number, len(names))), label(x + 22, y, name, "start")]
    return (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {len(panels) * (WIDTH + LEFT + 10) + 30} {TOP + HEIGHT + 60}" '
            'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n")
