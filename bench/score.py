#!/usr/bin/env python3
"""Sums up the benchmark's CSV files, one for each peer. A cell's score is its lowest ratio in any of them."""
import argparse
import csv
import pathlib
from collections import namedtuple
from statistics import geometric_mean

from plot import plot

Cell = namedtuple("Cell", "backend family call bytes buffers")
Result = namedtuple("Result", "ratio ours limit peer")


def blocking(c):
    return c.family in ("moving", "reducing")


def large(c):
    return blocking(c) and c.bytes > 16384


def in_place(c):
    return c.backend == "threads" or c.buffers == "window"


def shares_work(c):
    return c.family == "reducing" or c.call == "broadcast"


CASES = {
    "Barrier and collectives up to 32 B": lambda c: blocking(c) and c.bytes <= 32,
    "Private buffers, to 16 KiB": lambda c: blocking(c) and not large(c) and c.buffers == "private",
    "Private buffers, above: reductions and scans": lambda c: large(c) and not in_place(c) and c.family == "reducing",
    "Private buffers, above: the rest": lambda c: large(c) and not in_place(c) and c.family == "moving",
    "Read in place, above: reductions, scans, broadcast": lambda c: large(c) and in_place(c) and shares_work(c),
    "Read in place, above: the rest": lambda c: large(c) and in_place(c) and not shares_work(c),
    "All blocking collectives": blocking,
    "Non-blocking, to 16 KiB": lambda c: c.family == "nonblocking" and c.bytes <= 16384,
    "Non-blocking, above": lambda c: c.family == "nonblocking" and c.bytes > 16384,
    "v calls with uneven counts": lambda c: c.family == "uneven",
    "A single rooted call, up to 32 B": lambda c: c.family == "single",
    "Returning forms": lambda c: c.family == "returning",
    "A user's operation": lambda c: c.family == "callable",
    "Message round trip, to 1 KiB": lambda c: c.call == "round_trip" and c.bytes <= 1024,
    "Message rate, to 1 KiB": lambda c: c.call == "stream" and c.bytes <= 1024,
    "Message bandwidth above 16 KiB, private": lambda c: c.call == "stream" and c.bytes > 16384 and not in_place(c),
    "Message bandwidth above 16 KiB, in place": lambda c: c.call == "stream" and c.bytes > 16384 and in_place(c),
    "sendrecv and claim": lambda c: c.call in ("sendrecv", "claim"),
    "Halo exchange": lambda c: c.call == "exchange",
    "Halo accumulate": lambda c: c.call == "accumulate",
    "Halo on a 3-D grid": lambda c: c.buffers == "grid",
    "Simulated: one call, to 512 B": lambda c: c.family == "simulated" and c.buffers == "one" and c.bytes <= 512,
    "Simulated: one call, above": lambda c: c.family == "simulated" and c.buffers == "one" and c.bytes > 512,
    "Simulated: one call, all": lambda c: c.family == "simulated" and c.buffers == "one",
    "Simulated: eight rooted calls in a row, to 512 B": lambda c: c.family == "simulated" and c.buffers == "eight",
    "Simulated: parcels to 6 neighbours": lambda c: c.family == "sparse",
}


def read(path):
    with open(path, newline="") as file:
        return {Cell(r["backend"], r["family"], r["call"], int(r["bytes"]), r["buffers"]):
                Result(float(r["ratio"]), float(r["shmwin_us"]), float(r["limit_us"]), path.stem)
                for r in csv.DictReader(file) if r["backend"] != "backend"}


def describe(cell, result):
    limit = f", limit {result.limit:.3g}" if result.limit else ""
    return f"{result.ratio:.2f}, {cell.call}, {cell.bytes} B, {cell.buffers}, {result.peer} ({result.ours:.3g} us{limit})"


def print_table(backend, peers, best):
    columns = {**peers, "best": best} if len(peers) > 1 else peers
    rows = []
    for title, belongs in CASES.items():
        cells = [c for c in best if c.backend == backend and belongs(c)]
        if cells:
            ratios = [[results[c].ratio for c in cells if c in results] for results in columns.values()]
            means = [f"{geometric_mean(r):.2f}" if len(r) == len(cells) else "" for r in ratios]
            worst = min(cells, key=best.get)
            rows.append([title, *means, describe(worst, best[worst])])
    if rows:
        print()
        for row in [[backend, *columns, "worst cell"], ["---"] * (len(columns) + 2), *rows]:
            print("| " + " | ".join(row) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=pathlib.Path)
    parser.add_argument("--plot", metavar="SVG", help="draw the mpi backend's ratio against size for each peer")
    parser.add_argument("--below", type=float, metavar="RATIO", default=0, help="list the cells that score less")
    args = parser.parse_args()
    peers = {path.stem: read(path) for path in args.files}
    best = {}
    for results in peers.values():
        for cell, result in results.items():
            best[cell] = min(result, best.get(cell, result))
    for backend in dict.fromkeys(c.backend for c in best):
        print_table(backend, peers, best)
    for cell in sorted((c for c in best if best[c].ratio < args.below), key=best.get):
        print(cell.backend, describe(cell, best[cell]))
    if args.plot:
        drawn = [c for c in best if c.backend == "mpi" and blocking(c) and c.bytes > 0]
        curves = {name: results for name, results in {**peers, "best of all": best}.items() if all(c in results for c in drawn)}
        panels = {f"Buffers {title}": {name: {size: geometric_mean(results[c].ratio for c in drawn if (c.bytes, c.buffers) == (size, kind))
                                              for size in sorted({c.bytes for c in drawn})} for name, results in curves.items()}
                  for kind, title in (("private", "in private memory"), ("window", "in a window"))}
        if drawn:
            pathlib.Path(args.plot).write_text(plot(panels))


main()
