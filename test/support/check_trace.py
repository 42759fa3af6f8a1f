#!/usr/bin/env python3
"""check_trace.py RANKS COMMAND...

Runs the heat example with SHMWIN_TRACE and SHMWIN_STATS, and checks what they give.
"""
import collections
import json
import os
import re
import subprocess
import sys
import tempfile

ranks = int(sys.argv[1])
with tempfile.NamedTemporaryFile("w+", suffix=".json") as file:
    file.write("an earlier trace\n" * 100000)
    file.flush()
    env = dict(os.environ, SHMWIN_TRACE=file.name, SHMWIN_STATS="1")
    job = subprocess.run(sys.argv[2:], env=env, stderr=subprocess.PIPE, text=True, check=True, timeout=120)
    with open(file.name, encoding="utf-8") as written:
        events = json.load(written)

open_calls = collections.defaultdict(list)
exchanges = collections.Counter()
for event in events:
    if event["ph"] == "B":
        assert re.search(r"heat\.cpp:\d+$", event["args"]["site"]), event
        open_calls[event["tid"]].append(event)
    elif event["ph"] == "E":
        begun = open_calls[event["tid"]].pop()
        assert begun["name"] == event["name"] and begun["ts"] <= event["ts"], event
        exchanges[event["tid"]] += event["name"] == "exchange"
assert not any(open_calls.values())
assert exchanges == {rank: 400 for rank in range(ranks)}, exchanges

print(job.stderr)
assert job.stderr.count(f"statistics of {ranks} ranks") == 1
assert re.search(r"^exchange +400 +400.0 +400 ", job.stderr, re.MULTILINE)
